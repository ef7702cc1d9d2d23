import json
import re
import sys

import duckdb
import numpy as np
import pytest

import duckdb_subout
from duckdb_subout import SuboutError
from duckdb_subout.report import Report, write_report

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


def test_the_ranking_is_that_of_the_sql_function(points, tmp_path):
    listed = written(points, tmp_path, id="ID", top=20, exclude="part", min_pts=9)["outliers"]
    expected = points.sql(
        "SELECT 'id = ' || id, outlier_rank, outlier_score, reason"
        " FROM subout.outliers('points', 'id', exclude := 'part', min_pts := 9)"
        " ORDER BY outlier_rank, id LIMIT 20"
    ).fetchall()
    assert [(o["label"], o["rank"], o["score"], o["reason"]) for o in listed] == expected
    assert listed[0]["label"] == "id = 7"


def test_without_id_rows_go_by_their_place_and_show_their_other_columns(points, tmp_path):
    first = written(points, tmp_path, id=None, top=3)["outliers"][0]
    assert (first["label"], first["others"]) == ("row 8", "id: 7")


def test_an_outlier_is_drawn_with_its_true_nearest_rows(points):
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
    runs = content(tmp_path / "report.html")["tables"]["runs"]["rows"]
    assert {run[0] for run in runs} == {"part = a", "part = b", "part = NULL"}


def test_the_map_and_histogram_hold_every_cluster_and_row(points):
    report = Report(points, "points", "id", top=1)
    clusters = "FROM subout.clusters('points', 'id') SELECT subspace ORDER BY size DESC, cluster_id"
    cells = report.cluster_map()
    names = cells.layout.xaxis.ticktext
    filled = [[n for n, z in zip(names, r, strict=True) if z is not None] for r in cells.data[0].z]
    assert filled and filled == [subspace for (subspace,) in points.sql(clusters).fetchall()]
    assert sum(sum(bars.y) for bars in report.score_distribution().data) == 600


@pytest.mark.parametrize(
    "column",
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
def test_every_kind_of_column_is_drawn(points, tmp_path, column):
    points.execute(f"CREATE VIEW kinds AS SELECT id, x, {column} AS v FROM points")
    report = Report(points, "kinds", "id", top=5)
    for place in range(1, 6):
        own = trace(report.outlier(place), "this row")
        assert np.isfinite([own.x[0], own.y[0]]).all()
    report.write(tmp_path / "report.html")
    assert len(content(tmp_path / "report.html")["outliers"]) == 5


def test_a_table_too_small_to_judge_says_so(points, tmp_path):
    points.execute("CREATE VIEW few AS FROM points LIMIT 3")
    page = written(points, tmp_path, "few")
    assert ["3", "not judged"] in page["facts"]
    assert all("too few rows" in outlier["reason"] for outlier in page["outliers"])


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
    with pytest.raises(duckdb.Error, match="no column 'nope'"):
        written(points, tmp_path, id="nope")


def test_a_missing_extra_names_the_install_command(points, monkeypatch):
    monkeypatch.setitem(sys.modules, "plotly.graph_objects", None)
    with pytest.raises(SuboutError, match=r"pip install '\.\[report\]'"):
        Report(points, "points")


def test_a_million_rows_stay_under_ten_megabytes(con, tmp_path):
    columns = ", ".join(f"10 * (i % 3) + hash(i, {k}) / 2 ** 64 AS c{k}" for k in range(4))
    con.execute(f"CREATE TABLE big AS SELECT i AS id, {columns} FROM range(1000000) AS r(i)")
    page = written(con, tmp_path, "big")
    assert len(page["outliers"]) == 100 and ["1,000,000", "rows"] in page["facts"]
    assert (tmp_path / "report.html").stat().st_size < 10_000_000
