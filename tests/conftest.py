import pytest

import duckdb_subout


@pytest.fixture
def con():
    with duckdb_subout.connect() as connection:
        yield connection
