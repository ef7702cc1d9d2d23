"""A query reproduces every number in a reason. Each sentence is taken apart until none is left."""

import re
from collections import Counter

import generate
import numpy as np
import pytest
from support import column, load, rows

NUMBER = r"-?\d[\d,]*(?:\.\d+)?(?:e[-+]\d+)?"
COUNT = r"(\d[\d,]*|none)"
ROWS = r"(?:fitted )?rows?"
RANGE = rf"(?:{NUMBER} or more|under {NUMBER}|{NUMBER} to (?:under )?{NUMBER}|[\w.-]+)"
ORDINARY = "nothing stands out; least usual is "


def number(text):
    return 0 if text == "none" else float(text.replace(",", ""))


class Checker:
    """Of one row's reason, against the rows of the table `among`."""

    def __init__(self, con, among, row, seen):
        self.con, self.among, self.row, self.seen = con, among, row, seen
        self.name = "(" + "|".join(sorted(row, key=len, reverse=True)) + ")"

    def count(self, *conditions):
        where = " AND ".join(["true", *conditions])
        return column(self.con, f"SELECT count(*) FROM {self.among} WHERE {where}")[0]

    def condition(self, name, text):
        text = str(self.row[name]) if text == "it" else text
        if isinstance(self.row[name], str):
            return f"{name} = '{text}'"
        forms = {
            r"(\S+) or more": "{0} >= {1}",
            r"under (\S+)": "{0} < {1}",
            r"(\S+) to under (\S+)": "{0} >= {1} AND {0} < {2}",
            r"(\S+) to (\S+)": "{0} BETWEEN {1} AND {2}",
            r"(\S+)": "{0} = {1}",
        }
        form = next(form for form in forms if re.fullmatch(form, text))
        ends = (f"{number(end)!r}::DOUBLE" for end in re.fullmatch(form, text).groups())
        return f"NOT isnan({name}::DOUBLE) AND " + forms[form].format(name, *ends)

    def conditions(self, text):
        return [self.condition(*own) for own in re.findall(rf"\b{self.name} ({RANGE})", text)]

    def void(self, rows, among, given, name, what, overall, total):
        given, target = self.conditions(given), self.condition(name, what)
        assert (self.count(*given, target), self.count(*given)) == (number(rows), number(among))
        assert (self.count(target), self.count()) == (number(overall), number(total))
        assert number(rows) / number(among) < number(overall) / number(total) / 3
        assert self.count(*given, target, f"id = {self.row['id']}") == 1

    def rare(self, name, value, rows, total, what):
        self.value(name, value)
        assert self.count(own := self.condition(name, what)) == number(rows) <= self.count() / 9
        assert not total or self.count() == number(total)
        assert self.count(own, f"id = {self.row['id']}") == 1

    def far_out(self, name, value, most, rows, total, what):
        self.most(name, value, most)
        self.rare(name, value, rows, total, what)

    def most(self, name, value, most):
        self.value(name, value)
        assert self.count(self.condition(name, most)) > self.count(f"NOT isnan({name}::DOUBLE)") / 2

    def placeholder(self, name, value, rows, total):
        assert (self.count(self.condition(name, value)), self.count()) == (
            number(rows),
            number(total),
        )

    def lookup(self, rows, among, given, what, others, usual):
        given = self.conditions(given)
        for count, text in [(rows, what), (others, usual)][: 1 + bool(others)]:
            assert self.count(*given, self.condition(self.blamed, text)) == number(count)
        assert self.count(*given) == number(among)

    def formula(self, sum, result, holds, total):
        sql = re.sub(rf"\b{self.name} {NUMBER}", r"\1", sum)
        sql = sql.translate(str.maketrans("×÷−", "*/-", ","))
        (own,) = column(self.con, f"SELECT {sql} FROM t WHERE id = {self.row['id']}")
        assert own == pytest.approx(number(result), abs=0.006)
        # A row with a placeholder in it is not counted.
        close = self.count(f"abs({sql} - {self.blamed}) < 0.006")
        assert close == number(holds) <= number(total) <= self.count()
        self.values(sum)

    def estimate(self, is_evidence, given, about):
        """The rows that are nearest in the given columns lie around it, and the row far away."""
        self.values(given)
        if not is_evidence:  # it follows what is wrong with the value by itself
            return
        gaps = [
            f"({name} != '{self.row[name]}')::INT"
            if isinstance(self.row[name], str)
            else f"abs({name} - {self.row[name]}) / (SELECT mad({name}) + 1e-9 FROM t)"
            for name in re.findall(rf"\b{self.name} ", given)
        ]
        near = f"FROM {self.among} WHERE id != {self.row['id']} ORDER BY {'+'.join(gaps)} LIMIT 7"
        (median,) = column(self.con, f"SELECT median({self.blamed}) FROM ({near})")
        assert abs(median - number(about)) < abs(self.row[self.blamed] - number(about)) * 0.6

    def spelling(self, label, rows):
        assert self.count(self.condition(self.blamed, label)) == number(rows)

    def value(self, name, value):
        own = self.row[name]
        assert own == value if isinstance(own, str) else number(value) == pytest.approx(own, 1e-3)

    def values(self, text):
        for found in re.findall(rf"\b{self.name} '?({NUMBER}|[\w.-]+)", text):
            self.value(found[0], found[1].rstrip(","))

    def check(self, reason):
        name, have = self.name, "ha[sv]e?"
        reason = reason.removeprefix(ORDINARY)
        value, self.blamed = rf"\b{name} ({NUMBER}|[\w.-]+)", reason.split()[0]
        share, overall = f"{COUNT} of {COUNT} {ROWS}", f"{COUNT} of all {COUNT}"
        forms = {
            self.void: rf"{share} with (.*) {have} {name} ({RANGE}), against {overall}",
            self.rare: rf"{value} \({COUNT}(?: of {COUNT} {ROWS})? {have} ({RANGE})\)",
            self.far_out: rf"{value}, where most have ({RANGE}); {share} {have} ({RANGE})",
            self.most: rf"{value}, where most (?:rows )?have ({RANGE})",
            self.placeholder: rf"{value} looks like a placeholder: {share} have it",
            self.formula: rf"where ([^;]*[×÷+−][^;]*) is ({NUMBER}); that holds in {share}",
            self.lookup: rf"{share} with ([^;]*?) {have} ({RANGE})(?: and {COUNT} have ({RANGE}))?",
            self.estimate: rf"(where )?rows with ([^;]*) have about ({NUMBER})",
            self.spelling: rf"is nearly '(\w+)', which {COUNT} {ROWS} have",
        }
        for check, form in forms.items():
            for found in re.findall(form, reason):
                check(*found)
                self.seen[check.__name__] += 1
            reason = re.sub(form, "", reason)
        reason = re.sub(r"; many rows with .* are unusual|, a rare combination", "", reason)
        self.values(reason)
        assert not re.search(r"\d", re.sub(rf"\b{name} '?({NUMBER}|[\w.-]+)", "", reason))


def damaged(kind, n, seed):
    """With a few values swapped between rows, a wild one, and a placeholder."""
    rng = np.random.default_rng(seed)
    table = {"hidden": generate.hidden, "blobs": generate.blobs}.get(kind)
    table = table(n, seed=seed) if table else generate.sound(kind, n, seed)
    table = {
        k: np.array(own, float) if k == "weight" else own for k, own in table.items() if k != "at"
    }
    names = [name for name in table if name not in ("id", "receipt", "customer_id")]
    for row, name in enumerate(names * 2, 10):
        table[name][row] = table[name][rng.integers(n)]
    numbers = [name for name in names if table[name].dtype == float]
    table[numbers[0]][5], table[numbers[-1]][6:9] = 123456.5, -999
    if kind == "orders":
        table["town"][9] = table["town"][9][:2] + table["town"][9][3:]
    return table


@pytest.mark.parametrize("kind", [*generate.SOUND, "hidden", "blobs"])
@pytest.mark.parametrize(("n", "stored"), [(200, False), (1500, True), (6000, False), (5000, True)])
def test_a_query_reproduces_every_number(con, kind, n, stored):
    load(con, "t", damaged(kind, n, n))
    call, seen = "outliers('t', 'id')", Counter()
    if stored:
        con.execute("CREATE TABLE m AS FROM subout.fit('t', 'id')")
        call = "score('m', 't', 'id')"
    found = rows(con, f"FROM subout.{call} WHERE reason NOT NULL ORDER BY outlier_score DESC")
    assert len(found) >= n // 21
    for own in found[:30] + found[30::20]:
        (row,) = rows(con, f"FROM t WHERE id = {own['id']}")
        assert own["reason"].removeprefix(ORDINARY).startswith(own["subspace"][0])
        try:
            Checker(con, "t", row, seen).check(own["reason"])
        except AssertionError as error:
            raise AssertionError(own["reason"]) from error
    assert seen["rare"] and len(seen) >= 2


def test_counts_are_those_of_the_rows_own_partition(con):
    load(con, "t", damaged("shop", 900, 0))
    found = rows(
        con, "FROM subout.outliers('t', 'id', partition_by := 'kind') WHERE outlier_rank < 30"
    )
    for own in found:
        (row,) = rows(con, f"FROM t WHERE id = {own['id']}")
        Checker(con, f"(FROM t WHERE kind = '{row['kind']}')", row, Counter()).check(own["reason"])
    assert len(found) >= 29


def test_counts_hold_for_a_float_column(con):
    values = np.random.default_rng(0).normal(size=(1000, 2)).round(1)
    load(con, "t", generate.columns(np.float32(values)))
    reasons = " ".join(
        column(con, "SELECT reason FROM subout.outliers('t', 'id') WHERE reason > ''")
    )
    found = set(re.findall(r"(\w) \S+ \((\d+)[^)]* ha\w+ under (\S+)\)", reasons))
    for name, count, edge in found:
        assert column(con, f"SELECT count(*) FROM t WHERE {name} < {edge}") == [int(count)]
    assert len(found) > 10 and all(len(edge) <= 5 for *_, edge in found)


def test_a_void_is_counted_in_a_stored_model_of_many_rows(con):
    """No line or curve describes three groups."""
    rng = np.random.default_rng(0)
    values = np.array([[0, 0], [0, 10], [10, 0]])[np.arange(9000) % 3] + rng.normal(size=(9000, 2))
    load(con, "t", generate.columns(values))
    con.execute("""
        CREATE TABLE m AS FROM subout.fit('t', 'id');
        CREATE TABLE later AS SELECT 1 AS id, 10.0 AS a, 10.5 AS b
    """)
    (row,) = rows(con, "FROM subout.score('m', 'later', 'id')")
    form = rf"{COUNT} of {COUNT} fitted rows with (.*) ha\w+ (.*), against"
    few, among, given, what = re.search(form, row["reason"]).groups()
    checker = Checker(con, "t", {"a": 10.0, "b": 10.5}, Counter())
    assert checker.count(*checker.conditions(given)) == number(among) > 2000
    assert checker.count(*checker.conditions(f"{given}, {what}")) == number(few) <= 5
    assert row["is_outlier"] and what.endswith("or more")
