"""`memory_limit`, and the jobs that queries leave behind."""

import generate
from support import column, load, refused

from duckdb_subout.bridge import jobs


def test_a_source_past_memory_limit_is_refused_but_can_be_scored(con):
    con.execute("""
        CREATE VIEW big AS SELECT i AS id, i % 101 AS a, i % 103 AS b FROM range(400000) r(i);
        CREATE VIEW few AS FROM big WHERE id % 400 = 0;
        CREATE TABLE m AS FROM subout.fit('few', 'id');
        SET memory_limit = '48MB'; SET threads = 2
    """)
    refused(con, "FROM subout.outliers('big', 'id')", "memory_limit", "subout.score")
    assert column(con, "SELECT count(outlier_score) FROM subout.score('m', 'big')") == [400_000]


def test_finished_and_failed_queries_leave_no_job(con):
    load(con, "t", generate.blobs(90))
    before = set(jobs.active())
    for function in ("outliers", "memberships", "clusters", "summary", "explain", "fit"):
        assert con.execute(f"FROM subout.{function}('t', 'id')").fetchall()
    refused(con, "FROM subout.outliers('t', 'nope')", "nope")
    assert set(jobs.active()) <= before
