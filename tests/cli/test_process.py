"""The command as a process: what it imports, and its terminal, signals and locks."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from shop import PEERS

from duckdb_subout.cli.flags import flag_name
from duckdb_subout.options import OPTIONS

SUBOUT = [sys.executable, "-m", "duckdb_subout"]


def test_help_imports_no_heavy_library():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *SUBOUT[1:], "outliers", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"duckdb", "pyarrow", "numba", "numpy", "sqlglot"}
    assert all(flag_name(option.name) in done.stdout for option in OPTIONS)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_terminal_shows_progress_and_ctrl_c_exits_cleanly():
    endless = (
        "import sys, time; from duckdb_subout.clustering import guided\n"
        "from duckdb_subout.runtime import tasks\n"
        "def search(*_):\n"
        "    while True: tasks.checkpoint(); time.sleep(0.01)\n"
        "guided.search = search\n"
        "from duckdb_subout.cli import main; sys.exit(main())"
    )
    screen, terminal = os.openpty()
    line = ["outliers", "items.csv", "--search", "guided", "--into", "new.duckdb"]
    with subprocess.Popen([sys.executable, "-c", endless, *line], stderr=terminal) as process:
        os.close(terminal)
        try:
            shown = b""
            while not re.search(rb"subout: .* s\)", shown):
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            while b"subout: interrupted" not in shown:
                shown += os.read(screen, 4096)
            assert process.wait(60) == 130
        finally:
            process.kill()
            os.close(screen)
    assert b"Traceback" not in shown
    assert not Path("new.duckdb").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_sigterm_leaves_no_scratch_file():
    pytest.importorskip("plotly")
    before = set(Path().iterdir())
    script = (
        "import os, signal, sys, time; from duckdb_subout.clustering import guided\n"
        "from duckdb_subout.runtime import tasks\n"
        "def search(*_):\n"
        "    assert any(name.startswith('.subout') for name in os.listdir())\n"
        "    os.kill(os.getpid(), signal.SIGTERM)\n"
        "    while True: tasks.checkpoint(); time.sleep(0.01)\n"
        "guided.search = search\n"
        "from duckdb_subout.cli import main; sys.exit(main())"
    )
    done = subprocess.run([sys.executable, "-c", script, "report", "items.csv"], timeout=120)
    assert done.returncode == 128 + signal.SIGTERM
    assert set(Path().iterdir()) == before


@pytest.mark.parametrize(
    "line",
    [
        "outliers shop.duckdb -t items --into shop.duckdb",
        "outliers shop.duckdb -t items --into link.duckdb",
        "store items.csv --into shop.duckdb",
        f"summary items.csv --meta shop.duckdb:shops --meta-id shop {PEERS} --into shop.duckdb",
        f"summary shop.duckdb -t items --meta shops --meta-id shop {PEERS} --into shop.duckdb",
    ],
)
def test_no_other_process_can_write_to_a_database_that_a_command_has_open(
    subout, monkeypatch, line
):
    from duckdb_subout.cli import writing

    os.link("shop.duckdb", "link.duckdb")
    store, errors = writing.store, []

    def intrude_then_store(*arguments):
        intruder = [sys.executable, "-c", "import duckdb; duckdb.connect('shop.duckdb')"]
        errors.append(subprocess.run(intruder, capture_output=True, text=True).stderr)
        store(*arguments)

    monkeypatch.setattr(writing, "store", intrude_then_store)
    subout(line)
    assert len(errors) == 1 and "IO Error" in errors[0]
