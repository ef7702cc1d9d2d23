"""`subout serve` in one process, and plain DuckDB as its client in this one."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import duckdb
import pytest

from duckdb_subout import SuboutError
from duckdb_subout.cli import main
from duckdb_subout.integrations import quack

TOKEN = "a token that's only for tests"
OFFLINE = {"autoinstall_known_extensions": False}
SERVE = [sys.executable, "-m", "duckdb_subout", "serve", "shop.duckdb"]
TOP = "SELECT item FROM subout.outliers('items', 'item') WHERE outlier_rank = 1"


def extension(name):
    package = Path(pytest.importorskip(f"duckdb_extension_{name}").__file__).parent
    path = package / "extensions" / f"v{duckdb.__version__}" / f"{name}.duckdb_extension"
    if not path.exists():
        pytest.skip(f"the packaged {name} extension is for another version of DuckDB")
    return str(path)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))  # where DuckDB keeps extensions
    monkeypatch.setenv("SUBOUT_TOKEN", TOKEN)
    Path("open").mkdir()
    for name in ("private.csv", "open/public.csv"):
        Path(name).write_text("a\n1\n")
    with duckdb.connect("shop.duckdb") as con:
        con.execute(
            "CREATE TABLE items AS SELECT i AS item, i % 2 + i % 11 / 100 AS x,"
            " if(i = 77, 500, i % 2 + i % 13 / 100) AS y FROM range(200) t(i)"
        )


@contextmanager
def server(*flags):
    with duckdb.connect() as con:
        for name in ("httpfs", "quack"):
            con.install_extension(extension(name))
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [*SERVE, "--port", str(port), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            address = f"quack:127.0.0.1:{port}"
            assert process.stdout.readline().split()[-1:] == [address]
            yield address, process
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()


@pytest.fixture
def client():
    with duckdb.connect(config=OFFLINE) as con:
        for name in ("httpfs", "quack"):
            con.load_extension(extension(name))
        yield con


def ask(client, address, query, token=TOKEN):
    return client.execute("FROM quack_query(?, ?, token := ?)", [address, query, token]).fetchall()


def test_a_client_without_the_package_calls_the_functions(client):
    with server() as (address, _):
        assert ask(client, address, TOP) == [(77,)]
        token = TOKEN.replace("'", "''")
        client.execute(f"ATTACH '{address}' AS remote (TOKEN '{token}')")
        assert client.execute("FROM remote.query(?)", [TOP]).fetchall() == [(77,)]
        assert client.execute("SELECT count(*) FROM remote.items").fetchall() == [(200,)]
        client.execute("DETACH remote")


def test_by_default_a_client_needs_the_token_and_can_only_read_the_database(client):
    with server() as (address, _):
        with pytest.raises(duckdb.Error, match=r"(?i)authentication"):
            ask(client, address, "SELECT 1", "another token")
        for query, refusal in [
            ("DELETE FROM items", "read-only"),
            ("FROM 'private.csv'", "disabled"),
            ("FROM subout.outliers('./private.csv')", "disabled"),
            ("COPY items TO 'copy.csv'", "disabled"),
            ("ATTACH 'other.duckdb' (READ_WRITE)", "disabled"),
            ("SET enable_external_access = true", "locked"),
        ]:
            with pytest.raises(duckdb.Error, match=refusal):
                ask(client, address, query)
        assert ask(client, address, "SELECT host FROM quack_server_list()") == [("127.0.0.1",)]


def test_write_and_allow_dir_open_up_what_they_name(client):
    with server("--write", "--allow-dir", "open") as (address, _):
        ask(client, address, f"CREATE TABLE top AS {TOP}")
        assert ask(client, address, f"FROM '{os.path.abspath('open/public.csv')}'") == [(1,)]
        with pytest.raises(duckdb.Error, match="disabled"):
            ask(client, address, f"FROM '{os.path.abspath('private.csv')}'")
    with duckdb.connect("shop.duckdb") as con:
        assert con.execute("FROM top").fetchall() == [(77,)]


def test_a_random_token_is_printed_when_none_is_set(client, monkeypatch):
    monkeypatch.delenv("SUBOUT_TOKEN")
    with server() as (address, process):
        token = process.stdout.readline().removeprefix("token: ").strip()
        assert ask(client, address, "SELECT 1", token) == [(1,)]


def test_a_port_in_use_is_an_error():
    with server() as (address, _):
        command = [*SERVE, "--port", address.split(":")[-1]]
        second = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert second.returncode == 1 and "cannot listen on port" in second.stderr


@pytest.mark.parametrize(
    ("database", "token", "cause"),
    [
        ("shop.duckdb", "", "at least 16 characters"),
        ("nothing.duckdb", TOKEN, "no database 'nothing.duckdb'"),
    ],
)
def test_what_keeps_the_server_from_starting(capsys, monkeypatch, database, token, cause):
    monkeypatch.setenv("SUBOUT_TOKEN", token)
    assert main(["serve", database]) == 1
    assert cause in capsys.readouterr().err


def test_missing_extensions_are_installed_or_the_error_says_what_to_type(tmp_path):
    with duckdb.connect(config={"custom_extension_repository": str(tmp_path / "store")}) as con:
        with pytest.raises(SuboutError, match="INSTALL quack"):
            quack._load(con)
        [(platform,)] = con.execute("PRAGMA platform").fetchall()
        (store := tmp_path / "store" / f"v{duckdb.__version__}" / platform).mkdir(parents=True)
        for name in ("httpfs", "quack"):
            shutil.copy(extension(name), store)
        quack._load(con)
        assert con.execute("FROM quack_server_list()").fetchall() == []
