"""Adding the functions to a database, without touching the user's data."""

import duckdb
import generate
import pytest
from support import column, load, python

import duckdb_subout

COUNT = "SELECT count(*) FROM {}.outliers('t', 'id')"


def stored(path):
    with duckdb.connect(str(path)) as plain:
        load(plain, "t", generate.blobs(60))
    return path


def test_registering_again_or_under_a_second_name_is_harmless():
    with duckdb.connect() as con:
        load(con, "t", generate.blobs(60))
        assert duckdb_subout.register(con) is con
        duckdb_subout.register(con.cursor())
        duckdb_subout.register(con, catalog="my tools")
        assert column(con.cursor(), COUNT.format("subout")) == [60]
        assert column(con, COUNT.format('"my tools"')) == [60]


@pytest.mark.parametrize("read_only", [False, True])
def test_the_users_file_is_never_written(tmp_path, read_only):
    path = stored(tmp_path / "bank.duckdb")
    before = path.read_bytes()
    with duckdb_subout.connect(path, read_only=read_only, config={"threads": 1}) as con:
        assert isinstance(con, duckdb.DuckDBPyConnection)
        assert column(con, "SELECT current_setting('threads')") == [1]
        assert column(con, COUNT.format("subout")) == [60]
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_a_database_named_subout_is_refused_and_another_name_works(tmp_path):
    path = stored(tmp_path / "subout.duckdb")
    before = path.read_bytes()
    with pytest.raises(duckdb_subout.SuboutError, match="catalog="):
        duckdb_subout.connect(path)
    with duckdb_subout.connect(path, catalog="mining") as con:
        assert column(con, COUNT.format("mining")) == [60]
    assert path.read_bytes() == before


def test_a_dropped_connection_lets_go_of_its_file(tmp_path):
    con = duckdb_subout.connect(path := stored(tmp_path / "bank.duckdb"))
    assert column(con, COUNT.format("subout")) == [60]
    del con
    python("import duckdb, sys; duckdb.connect(sys.argv[1])", path)


def test_a_schema_named_subout_is_refused():
    with duckdb.connect() as con:
        con.execute("CREATE SCHEMA SubOut")
        with pytest.raises(duckdb_subout.SuboutError, match="catalog="):
            duckdb_subout.register(con)


def test_registering_leaves_an_open_transaction_alone():
    with duckdb.connect() as con:
        load(con, "t", generate.blobs(60))
        con.execute("BEGIN; DELETE FROM t")
        duckdb_subout.register(con)
        con.execute("ROLLBACK")
        assert column(con, COUNT.format("subout")) == [60]


def test_the_functions_add_nothing_to_the_list_of_tables(con):
    assert column(con, "SELECT table_name FROM information_schema.tables") == []
