"""What the tests of the SQL functions share."""

import os
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import duckdb
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, settings

from duckdb_subout.runtime import tasks

ROOT = Path(__file__).parent.parent


def seeded(examples):
    """Hypothesis settings that try the same examples in every run."""
    return settings(
        max_examples=examples,
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )


def load(con, name, columns):
    con.register("loading", pa.table(columns))
    con.execute(f"CREATE OR REPLACE TABLE {name} AS FROM loading")
    con.unregister("loading")


def rows(con, query, parameters=None):
    found = con.execute(query, parameters).fetchall()
    names = [column[0] for column in con.description]
    return [dict(zip(names, row, strict=True)) for row in found]


def one(con, query):
    (row,) = rows(con, query)
    return row


def column(con, query):
    return [value for (value,) in con.execute(query).fetchall()]


def arguments(options):
    """Options as named SQL arguments."""
    return ", ".join(f'"{k}" := {"NULL" if v is None else repr(v)}' for k, v in options.items())


def refused(con, query, *words):
    """The query must fail with a message of the product's own that has all the words."""
    with pytest.raises(duckdb.Error) as caught:
        con.execute(query).fetchall()
    message = str(caught.value).split("\n\nAt:")[0].split("\nLINE ")[0]
    assert all(word in message for word in words), message


def run_until_cancelled(ended):
    try:
        while True:
            tasks.checkpoint()
            time.sleep(0.01)
    finally:
        ended.set()


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def python(script, *argv, cwd=None, **environment):
    """Run a script in a new process, which must succeed."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script), *map(str, argv)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr[-2000:]
    return done


def run_script(con, text):
    """Run every statement, and return the rows of the last."""
    statements = con.extract_statements(text)
    for statement in statements[:-1]:
        con.execute(statement.query).fetchall()
    return rows(con, statements[-1].query)


def cells(con, table, options=""):
    """The doubtful cells of some columns, by rank."""
    load(con, "t", table)
    return rows(con, f"FROM subout.cells('t', 'id', top := 5000{options}) ORDER BY cell_rank")


def suspects(con, table, options=""):
    """The suspect cells, by key and feature."""
    return {(c["id"], c["feature"]): c for c in cells(con, table, options) if c["is_suspect"]}


def judged(con, table, options=""):
    """What `outliers` says of some columns, by key."""
    load(con, "t", table)
    return rows(con, f"FROM subout.outliers('t', 'id'{options}) ORDER BY id")


def flagged(con, table, options=""):
    return {row["id"] for row in judged(con, table, options) if row["is_outlier"]}
