"""Options: their errors, what `summary` reports of them, and pinning."""

import generate
import pytest
from support import arguments, load, one, refused, rows

from duckdb_subout.options import OPTIONS


def test_bad_options_name_the_cause(con):
    load(con, "t", generate.shop(60))
    for option, *words in [
        ("eps := 0", "eps", "greater than 0"),
        ("eps := 'NaN'::DOUBLE", "eps"),
        ("eps := 'wide'", "eps", "a number"),
        ("min_pts := 0", "min_pts", "at least 1"),
        ("min_size := 2.5", "min_size", "whole number"),
        ("min_dims := 3, max_dims := 2", "max_dims", "min_dims"),
        ("min_dims := 9", "too few usable features", "min_dims := 4"),
        ("redundancy := 1.5", "redundancy", "0 to 1"),
        ("keep_redundant := 'maybe'", "keep_redundant", "true or false"),
        ("scale := 'log'", "scale", "'minmax'"),
        ("search := 'fast'", "search", "'guided'"),
        ("features := ['prise', 'weight']", "features", "Did you mean 'price'"),
        ("features := [1, 2]", "features", "column name"),
        ("features := ['id', 'price']", "'id'", "the key"),
        ("features := ['price', 'shelf'], exclude := 'shelf'", "'shelf'", "exclude"),
        ("categorical := ['nope']", "categorical", "'nope'"),
        ("partition_by := 'nope'", "partition_by", "'nope'"),
        ("known := 'price'", "known", "BOOLEAN"),
    ]:
        refused(con, f"FROM subout.outliers('t', 'id', {option})", *words)
    refused(con, "FROM subout.quality('t', 'id', 'nope')", "label", "'nope'")
    refused(con, "FROM subout.summary('t', 'id', meta_eps := 1)", "meta_eps", "meta :=")
    refused(con, "FROM subout.summary()", "source")


def test_summary_reports_given_options_and_chooses_the_rest(con):
    load(con, "t", generate.shop(200))
    defaults = {"min_dims": 2, "max_dims": None, "redundancy": 0.75, "keep_redundant": False}
    for given, search in [
        ({}, "guided"),
        ({"eps": 0.2}, "guided"),
        ({"min_pts": 7, "scale": "minmax"}, "guided"),
        ({"min_size": 11, "search": "exact"}, "exact"),
        ({"eps": 0.2, "min_pts": 7, "max_dims": 3}, "exact"),
    ]:
        found = one(con, f"FROM subout.summary('t', {arguments({'id': 'id'} | given)})")
        assert (defaults | given | {"search": search, "row_count": 200}).items() <= found.items()
        assert min(found["min_pts"], found["min_size"]) > 0
        assert (found["eps"] is None) == (search == "guided" and "eps" not in given)


def test_column_names_take_any_letter_case(con):
    load(con, "t", generate.shop(60))
    found = one(con, "FROM subout.summary('t', 'ID', exclude := 'KIND', categorical := ['Shelf'])")
    assert (found["features"], found["categorical"]) == (["price", "shelf", "weight"], ["shelf"])


@pytest.mark.parametrize(
    ("table", "given"),
    [
        (generate.shop(300), {}),
        (generate.shop(300), {"search": "exact"}),
        (generate.hidden(400), {"scale": "minmax"}),
        (generate.blobs(5000), {}),
        (generate.shop(5000), {"min_pts": 25}),
    ],
)
def test_passing_back_what_summary_reports_repeats_the_run(con, monkeypatch, table, given):
    monkeypatch.setenv("SUBOUT_REUSE_MB", "0")
    load(con, "t", table)
    first = arguments({"id": "id"} | given)
    used = one(con, f"FROM subout.summary('t', {first})")
    pinned = arguments({"id": "id"} | {option.name: used[option.name] for option in OPTIONS})
    for query in ("FROM subout.outliers('t', {})", "FROM subout.memberships('t', {})"):
        query += " ORDER BY ALL"
        assert rows(con, query.format(pinned)) == rows(con, query.format(first))


@pytest.mark.parametrize(
    ("query", "word"),
    [
        ("FROM subout.explain(NULL, model := 'm')", "name a source"),
        ("FROM subout.score(NULL, 't')", "model"),
        ("FROM subout.quality('t', 'id', ['id', 'price'])", "label"),
        ("FROM (VALUES (0.1), (0.2)) x(e), subout.summary('t', 'id', eps := e)", "constant"),
    ],
)
def test_misuse_gets_a_plain_error(con, query, word):
    load(con, "t", generate.shop(30))
    con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
    refused(con, query, word)
