import duckdb
import pytest
from shop import ITEMS, SHOPS

from duckdb_subout.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with duckdb.connect("shop.duckdb") as con:
        con.execute(f"CREATE TABLE items AS {ITEMS}; CREATE TABLE shops AS {SHOPS}")
        for name in ("items.csv", "items.parquet", "items.json", "items.csv.gz", "shops.csv"):
            con.execute(f"COPY {name.split('.')[0]} TO '{name}'")


@pytest.fixture
def subout(capsys):
    def run(line, *more, code=0):
        returned = main([*line.split(), *more])
        out, err = capsys.readouterr()
        assert returned == code, err
        if code:
            assert err.startswith("subout: error: ") and err.count("\n") == 1
        return err if code else out

    return run
