"""Serving a database and the functions to other processes, through DuckDB's Quack extension."""

import os
import socket
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import duckdb

from ..bridge.registration import connect
from ..errors import SuboutError

_HOST = "127.0.0.1"
_SHORTEST_TOKEN = 16
_INSTALLED = "FROM duckdb_extensions() WHERE extension_name = ? AND installed"


def _load(con: duckdb.DuckDBPyConnection) -> None:
    for name in ("quack", "httpfs"):  # without httpfs, the server answers every client with 500
        try:
            if not con.execute(_INSTALLED, [name]).fetchall():
                con.install_extension(name)
            con.load_extension(name)
        except duckdb.Error as error:
            raise SuboutError(
                f"the server needs DuckDB {duckdb.__version__}'s {name} extension, which could not"
                ' be installed. With a network, run: subout sql "INSTALL quack; INSTALL httpfs".'
                f" Without one, copy {name}.duckdb_extension here and run:"
                f" subout sql \"INSTALL './{name}.duckdb_extension'\""
            ) from error


def _require_free(port: int) -> None:
    """Quack would share a port with another Quack server, and each would get some requests."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise SuboutError(f"cannot listen on port {port}: {error.strerror}") from error


def _confine(con: duckdb.DuckDBPyConnection, folders: Sequence[str]) -> None:
    """Clients run any SQL, so they get no other files, no new extensions and no way to undo it."""
    if folders:
        con.execute("SET allowed_directories = ?", [[os.path.abspath(f) for f in folders]])
    con.execute("SET autoload_known_extensions = false")
    con.execute("SET enable_external_access = false")
    con.execute("SET lock_configuration = true")


@contextmanager
def serving(
    database: str,
    token: str,
    *,
    port: int = 9494,
    write: bool = False,
    allow_dir: Sequence[str] = (),
    catalog: str = "subout",
) -> Iterator[str]:
    """Serve `database` on loopback while the block runs. Gives the address for clients."""
    if len(token) < _SHORTEST_TOKEN:
        raise SuboutError(f"the token must have at least {_SHORTEST_TOKEN} characters")
    if not Path(database).is_file():
        raise SuboutError(f"there is no database {database!r}")
    for folder in allow_dir:
        if not Path(folder).is_dir():
            raise SuboutError(f"there is no folder {folder!r} to allow")
    address = f"quack:{_HOST}:{port}"
    config = {"autoinstall_known_extensions": False, "allow_persistent_secrets": False}
    with connect(database, not write, config, catalog=catalog) as con:
        _load(con)
        _require_free(port)
        _confine(con, allow_dir)  # before the first client can connect
        con.execute("CALL quack_serve(?, token := ?)", [address, token]).fetchall()
        try:
            yield address
        finally:
            con.execute("CALL quack_stop(?)", [address]).fetchall()
