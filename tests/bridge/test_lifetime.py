"""A query leaves nothing behind, however it ends: no job, no signal handler, no crash."""

import signal
import time

import duckdb
import generate
import pytest
from support import column, eventually, load, python, refused

from duckdb_subout.bridge import jobs

CALLS = ["outliers('t', 'id')", "memberships('t', 'id')", "score('m', 't', 'id')"]


@pytest.fixture
def con(con):
    load(con, "t", generate.blobs(9000))
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
    for job in jobs.active():
        job.close()
    return con


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("ending", ["LIMIT 1", "WHERE id = 5", "WHERE id < 0", ""])
def test_a_connection_keeps_at_most_the_job_of_its_last_query(con, call, ending):
    for _ in range(3):
        con.execute(f"FROM subout.{call} {ending}").fetchall()
    assert len(jobs.active()) <= 1


def test_results_that_closed_connections_left_unread_are_freed(con):
    for call in CALLS * 6:
        with con.cursor() as own:
            assert own.execute(f"FROM subout.{call} LIMIT 1").fetchall()
    eventually(lambda: [job.function for job in jobs.active()] == ["score"] * 4)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("call", [CALLS[0], CALLS[2]])
def test_a_slow_reader_keeps_its_result(con, monkeypatch, call, threads):
    for name in ("_LET_GO_AFTER", "_SPARE_AFTER", "_SPARE_ROWS"):
        monkeypatch.setattr(jobs, name, 3)
    con.execute(f"SET threads = {threads}; SET streaming_buffer_size = '10kB'")
    con.execute(f"FROM subout.{call}").fetchone()
    time.sleep(0.7)
    assert len(con.fetchall()) == 8999


def test_the_programs_own_sigint_handler_is_back_after_each_query(con):
    def own(*_):
        pass

    before = signal.signal(signal.SIGINT, own)
    try:
        for query in [
            *CALLS,
            f"{CALLS[0]} LIMIT 1",
            f"{CALLS[0]} JOIN subout.{CALLS[1]} USING (id)",
        ]:
            con.execute(f"FROM subout.{query}").fetchall()
            assert signal.getsignal(signal.SIGINT) is own
        for wrong in ("'nope'", "eps := -1"):
            with pytest.raises(duckdb.Error):
                con.execute(f"FROM subout.outliers('t', {wrong})").fetchall()
            assert signal.getsignal(signal.SIGINT) is own
        con.execute(f"EXPLAIN FROM subout.{CALLS[0]}").fetchall()  # planned, but never run
        eventually(lambda: signal.getsignal(signal.SIGINT) is own)
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize("call", CALLS)
def test_a_call_in_a_correlated_subquery_runs_once(con, call):
    own = f"FROM subout.{call} o WHERE o.id = t.id"
    expected = column(con, f"SELECT count(DISTINCT id) FROM subout.{call}")
    for query in (f"WHERE EXISTS ({own})", f"WHERE (SELECT count(*) {own}) > 0"):
        assert column(con, f"SELECT count(*) FROM t {query}") == expected


@pytest.mark.parametrize("values", ["(0.1)", "(0.1), (0.2)"])
def test_an_option_from_an_outer_row_is_an_error(con, values):
    refused(
        con,
        f"FROM (VALUES {values}) v(e), LATERAL (FROM subout.summary('t', eps := e))",
        "UNION ALL",
    )


def test_equal_calls_and_equal_rows_are_all_counted(con):
    both = f"FROM subout.{CALLS[0]} a JOIN subout.{CALLS[0]} b USING (id)"
    assert column(con, f"SELECT count(b.reason) {both} WHERE a.outlier_rank <= 3") == [3]
    con.execute(
        "CREATE VIEW v AS SELECT 1 AS a, 2 AS b FROM range(5000) UNION ALL SELECT a, b FROM t"
    )
    assert column(con, "SELECT row_count FROM subout.summary('v')") == [14_000]


QUERYING = """
    import sys, threading, time, duckdb_subout
    con = duckdb_subout.connect()
    con.execute("CREATE TABLE t AS SELECT i id, random() a, random() b FROM range(200000) r(i)")
    query, ran = "SELECT count(outlier_score) FROM subout.outliers('t', 'id')", threading.Event()
"""


@pytest.mark.parametrize("delay", [0, 0.03, 0.08])
def test_a_program_exits_cleanly_while_its_threads_query(delay):
    script = """
    def work():
        own = con.cursor()
        while True:
            try:
                own.execute(query).fetchall()
                ran.set()
            except Exception:
                pass
    for _ in range(2):
        threading.Thread(target=work, daemon=True).start()
    ran.wait()
    time.sleep(float(sys.argv[1]))
    """
    assert python(QUERYING + script, delay).stderr == ""


def test_a_thread_may_query_after_the_main_thread_has_ended():
    script = """
    def work():
        threading.main_thread().join()
        print(con.cursor().execute(query).fetchall()[0][0])
    con.execute("SET threads = 2; SET enable_progress_bar = false")
    con.execute(query).fetchall()
    threading.Thread(target=work).start()
    """
    assert python(QUERYING + script).stdout.split() == ["200000"]
