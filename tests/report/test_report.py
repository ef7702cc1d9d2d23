import json
import re
import sys

import duckdb
import generate
import numpy as np
import pytest
from support import column, load

import duckdb_subout
from duckdb_subout import SuboutError
from duckdb_subout.report import Report, neighbourhoods, write_report

pytest.importorskip("plotly")

# Two groups, and row 7 with the x of one and the y of the other.
POINTS = """
CREATE TABLE points AS SELECT
    i AS id,
    10 * (i % 2) + sin(i) AS x,
    if(i = 7, 0, 10 * (i % 2)) + cos(3 * i) AS y,
    ['a', 'b', NULL][1 + i % 3] AS part
FROM range(600) AS r(i)
"""


@pytest.fixture
def points(con):
    return con.execute(POINTS)


def content(path):
    text = path.read_text("utf-8")
    return json.loads(re.search(r'<script id="content"[^>]*>(.*?)</script>', text)[1])


def written(con, tmp_path, source="points", id="id", **options):
    write_report(con, source, tmp_path / "report.html", id, **options)
    return content(tmp_path / "report.html")


def trace(figure, name):
    return next(trace for trace in figure.data if trace.name == name)


def test_the_page_says_what_the_sql_functions_say(con, tmp_path):
    load(con, "t", generate.dirty_orders(600)[0])
    page = written(con, tmp_path, "t", id="ID", top=30, exclude="hour")
    call = "subout.{}('t', 'id', exclude := 'hour')".format
    expected = con.sql(
        "SELECT 'id = ' || id, outlier_rank::TEXT, format('{:,.2f}', outlier_score), is_outlier,"
        f" reason FROM {call('outliers')} ORDER BY outlier_rank, id LIMIT 30"
    ).fetchall()
    names = "label", "rank", "score", "isFlagged", "reason"
    assert [tuple(map(own.get, names)) for own in page["alerts"]["items"]] == expected
    found = column(con, f"SELECT description FROM {call('findings')} ORDER BY finding_id")
    assert found and [own["description"] for own in page["findings"]["items"]] == found
    found = column(con, f"SELECT reason FROM {call('cells')} WHERE is_suspect ORDER BY cell_rank")
    assert found and [row[-1] for row in page["cells"]["rows"]] == found
    values = [row for own in page["alerts"]["items"] for row in own["table"]["rows"]]
    assert any(row[2] for row in values) and not any(row[1] == row[2] for row in values)


def test_without_id_rows_go_by_their_place_and_show_their_other_columns(points, tmp_path):
    first = written(points, tmp_path, id=None, top=3)["alerts"]["items"][0]
    assert (first["label"], first["table"]["rows"][-1][:2]) == ("row 8", ["id", "7"])


@pytest.mark.parametrize("probes", [100, 1000])
def test_an_outlier_is_drawn_with_its_true_nearest_rows(points, monkeypatch, probes):
    monkeypatch.setattr(neighbourhoods, "_PROBES", probes)
    figure = Report(points, "points", "id", features=["x", "y"]).outlier(1)
    across, up = figure.layout.xaxis.title.text, figure.layout.yaxis.title.text
    rows = np.array(points.sql(f"SELECT {across}, {up} FROM points ORDER BY id").fetchall())
    own, nearest = trace(figure, "this row"), trace(figure, "nearest rows")
    assert (own.x[0], own.y[0]) == pytest.approx(rows[7], abs=1e-3)
    spans = np.ptp(np.percentile(rows, [1, 99], axis=0), axis=0)
    closest = np.argsort((((rows - rows[7]) / spans) ** 2).sum(axis=1))[1:26]
    np.testing.assert_allclose(np.transpose([nearest.x, nearest.y]), rows[closest], atol=1e-3)
    assert "id = 7" in figure.layout.title.text and "1 of 300 rows" in figure.layout.title.text


def test_neighbours_come_from_the_outliers_partition(points, tmp_path):
    report = Report(points, "points", "id", partition_by="part", top=10)
    for place in range(1, 11):
        figure = report.outlier(place)
        notes = trace(figure, "this row").hovertext + trace(figure, "nearest rows").hovertext
        assert len({re.search(r"part = \w+", note)[0] for note in notes}) == 1
    report.write(tmp_path / "report.html")
    tables = content(tmp_path / "report.html")["tables"]
    for name in ("runs", "clusters"):
        assert {row[0] for row in tables[name]["rows"]} == {"part = a", "part = b", "part = NULL"}
    assert all(", part = " in text for text in report.cluster_map().layout.yaxis.ticktext)


def test_the_map_and_histogram_hold_every_cluster_and_row(points):
    report = Report(points, "points", "id", top=1)
    clusters = "FROM subout.clusters('points', 'id') SELECT subspace ORDER BY size DESC, cluster_id"
    cells = report.cluster_map()
    names = cells.layout.xaxis.ticktext
    filled = [[n for n, z in zip(names, r, strict=True) if z is not None] for r in cells.data[0].z]
    assert filled and filled == [subspace for (subspace,) in points.sql(clusters).fetchall()]
    assert sum(sum(bars.y) for bars in report.score_distribution().data) == 600


@pytest.mark.parametrize(
    "value",
    [
        "DATE '2026-01-01' + (3 * y)::INTEGER",
        "TIMESTAMPTZ '2026-01-01' + to_seconds(1000 * y)",
        "TIME '12:00' + to_seconds(100 * y)",
        "to_seconds(100 * y)",
        "y::DECIMAL(9, 3)",
        "if(id % 50 = 0, 'NA', round(y, 2)::VARCHAR)",
        "[y, y + sin(5 * id)]::FLOAT[2]",
        "y > 5",
        "if(y > 5, 'high', 'low')::ENUM('high', 'low')",
        "'kind ' || round(2 * y)",
        "exp(y)",
        "CASE id % 97 WHEN 0 THEN 'inf' WHEN 1 THEN 'nan' WHEN 2 THEN NULL ELSE y END",
        "if(id = 9, -1.7e308, y)",
    ],
)
def test_every_kind_of_column_is_drawn(points, tmp_path, value):
    points.execute(f"CREATE VIEW kinds AS SELECT id, x, {value} AS v FROM points")
    report = Report(points, "kinds", "id", top=5)
    for place in range(1, 6):
        own = trace(report.outlier(place), "this row")
        assert np.isfinite([own.x[0], own.y[0]]).all()
    report.write(tmp_path / "report.html")
    assert len(content(tmp_path / "report.html")["alerts"]["items"]) == 5


def test_a_table_too_small_to_judge_says_so(points, tmp_path):
    points.execute("CREATE VIEW few AS FROM points LIMIT 3")
    page = written(points, tmp_path, "few")
    assert page["summary"]["text"].startswith("Nothing can be said: too few rows")
    assert all(own["score"] == "not judged" for own in page["alerts"]["items"])


def test_a_read_only_database_and_a_file_are_sources(tmp_path):
    database, file = tmp_path / "points.duckdb", tmp_path / "it's.parquet"
    with duckdb.connect(database) as plain:
        plain.execute(POINTS).table("points").write_parquet(str(file))
    with duckdb_subout.connect(database, read_only=True, catalog="mining") as con:
        pages = [written(con, tmp_path, s, top=3, catalog="mining") for s in ("points", str(file))]
        assert con.sql("SELECT table_name FROM duckdb_tables()").fetchall() == [("points",)]
    assert pages[0] == pages[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"id": "nope"}, "no column 'nope'"),
        ({"id": "x", "source": "twice"}, "is repeated"),
        ({"source": "missing"}, "missing"),
        ({"source": "nothing"}, "has no rows"),
        ({"top": 0}, "top must be at least 1"),
        ({"epsilon": 1}, "no option 'epsilon'"),
    ],
)
def test_bad_input_names_its_cause_and_leaves_the_old_file(points, tmp_path, arguments, message):
    points.execute("CREATE VIEW twice AS FROM points UNION ALL FROM points")
    points.execute("CREATE VIEW nothing AS FROM points LIMIT 0")
    (tmp_path / "report.html").write_text("old")
    with pytest.raises((SuboutError, duckdb.Error), match=message):
        written(points, tmp_path, **arguments)
    assert (tmp_path / "report.html").read_text() == "old"
    assert points.sql("FROM duckdb_tables() WHERE temporary").fetchall() == []


def test_an_error_inside_a_transaction_keeps_its_message(points, tmp_path):
    points.begin()
    with pytest.raises(SuboutError, match="no column 'nope'"):
        written(points, tmp_path, id="nope")


def test_a_missing_extra_names_the_install_command(points, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)
    with pytest.raises(SuboutError, match=r"pip install '\.\[report\]'"):
        Report(points, "points")


def test_a_source_past_the_memory_limit_is_refused(con):
    con.execute("CREATE VIEW big AS FROM range(3000000); SET memory_limit = '100MB'")
    with pytest.raises(SuboutError, match="memory_limit"):
        Report(con, "big")


def test_many_rows_accounts_and_columns_stay_under_ten_megabytes(con, tmp_path):
    """The rows are enough to fill every sample that the page draws."""
    columns = ", ".join(f"hash(i, {k}) / 2 ** 64 AS c{k}" for k in range(8))
    con.execute(
        f"CREATE TABLE big AS SELECT i AS id, i % 100 AS card, {columns},"
        " TIMESTAMP '2026-01-01' + to_seconds(97 * i) AS moment FROM range(70000) AS r(i)"
    )
    page = written(con, tmp_path, "big", entity="card", time="moment")
    assert len(page["alerts"]["items"]) == len(page["accounts"]["items"]) == 100
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
