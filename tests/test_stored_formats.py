"""A model that an earlier version stored must keep opening, and keep its answers."""

from pathlib import Path

import pytest

MODELS = Path(__file__).parent / "models"


def test_format_1_scores_as_it_did_when_it_was_stored(con):
    model = str(MODELS / "format_1.parquet")
    con.execute(
        "CREATE TABLE stored AS FROM read_parquet(?)", [str(MODELS / "format_1_rows.parquet")]
    )
    con.execute("CREATE TABLE new AS SELECT id, shop, kind, x, y FROM stored")
    now = con.execute(
        "SELECT is_outlier, outlier_score FROM subout.score(?, 'new', 'id') ORDER BY id", [model]
    ).fetchall()
    then = con.sql("SELECT is_outlier, outlier_score FROM stored ORDER BY id").fetchall()
    assert [flag for flag, _ in now] == [flag for flag, _ in then]
    assert [score for _, score in now] == pytest.approx([score for _, score in then], abs=1e-3)
    assert {flag for flag, _ in now} == {True, False}
