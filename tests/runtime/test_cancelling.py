"""Stopping a run. The search is swapped for one that ends only when it is cancelled."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import duckdb
import generate
import numpy as np
import pytest
from support import ROOT, column, load, python, run_until_cancelled

from duckdb_subout.bridge import jobs
from duckdb_subout.clustering import exact
from duckdb_subout.errors import Cancelled
from duckdb_subout.kernels import density, tree
from duckdb_subout.runtime import progress, tasks

ENDLESS = "FROM subout.clusters('t', 'id', eps := 0.1, min_pts := 5)"
PATIENCE = 120  # seconds before a hang counts as one


def test_interrupt_ends_the_search_frees_the_job_and_leaves_the_connection_usable(con, monkeypatch):
    started, ended = threading.Event(), threading.Event()

    def search(*_):
        started.set()
        run_until_cancelled(ended)

    monkeypatch.setattr(exact, "search", search)
    monkeypatch.setattr(jobs, "_CANCEL_AFTER", 10)
    load(con, "t", generate.blobs(90))
    before = set(jobs.active())
    with ThreadPoolExecutor(1) as pool:
        query = pool.submit(column, con, ENDLESS)
        assert started.wait(PATIENCE)
        con.interrupt()
        assert isinstance(query.exception(PATIENCE), duckdb.InterruptException)
    assert len(con.execute("FROM subout.outliers('t', 'id')").fetchall()) == 90
    assert ended.wait(PATIENCE)
    with jobs._lock:
        assert all(job.control.cancelled for job in set(jobs.active()) - before)


def test_ctrl_c_ends_the_search_and_leaves_the_connection_usable():
    script = f"""
        import os, signal, threading
        import duckdb_subout
        from duckdb_subout.clustering import exact
        from support import run_until_cancelled

        def search(*_):
            os.kill(os.getpid(), signal.SIGINT)
            run_until_cancelled(ended)

        signal.signal(signal.SIGINT, signal.default_int_handler)
        exact.search, con = search, duckdb_subout.connect()
        con.execute("SET enable_progress_bar = false")
        con.execute("CREATE TABLE t AS SELECT i AS id, i % 7 AS a, i % 9 AS b FROM range(90) r(i)")
        for threads in (1, 4):
            ended = threading.Event()
            con.execute(f"SET threads = {{threads}}")
            try:
                con.execute({ENDLESS!r}).fetchall()
            except (KeyboardInterrupt, Exception) as error:
                print("interrupt" in repr(error).lower(), ended.wait({PATIENCE}))
        print(len(con.execute("FROM subout.summary('t', 'id')").fetchall()))
    """
    assert python(script, cwd=ROOT / "tests").stdout.split() == ["True"] * 4 + ["1"]


@pytest.mark.parametrize(("stop", "sets"), [(0, 1), (1, 0)])
def test_the_density_kernel_gives_up_when_told_to(stop, sets):
    index, status = (
        tree.build(np.zeros((100, 2)), np.ones(100)),
        np.full(100, density.UNKNOWN, np.uint8),
    )
    rows, flag = np.arange(100, dtype=np.int32), np.array([stop])
    ends = density.connected_sets(index, status, rows, 1.0, 2.0, 2.0, 10**9, flag)[2]
    assert len(ends) == sets


def test_a_kernel_that_was_paused_runs_again_and_a_cancelled_one_gives_nothing():
    control, calls = tasks.Control(), []

    def paused_once(_):
        calls.append(len(calls))
        if len(calls) == 1:
            control.pause()
            control.resume()
        return calls[-1]

    with tasks.controlled(control):
        assert tasks.stoppable(paused_once) == 1
        with pytest.raises(Cancelled):
            tasks.stoppable(lambda _: control.cancel())


def test_a_pause_that_comes_after_a_cancel_does_not_hold_the_run():
    control = tasks.Control()
    control.cancel()
    control.pause()
    with ThreadPoolExecutor(1) as pool:
        waiting = pool.submit(control.checkpoint)
        try:
            assert isinstance(waiting.exception(5), Cancelled)
        finally:
            control.resume()


@pytest.mark.parametrize("is_terminal", [False, True])
def test_progress_is_only_for_a_terminal(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    progress.Progress(True).show(tasks.Control(), False)
    assert ("subout: starting" in capsys.readouterr().err) == is_terminal
