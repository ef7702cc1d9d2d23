"""Generated inputs. Each takes a size and gives the same table every time."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from common import as_table


def planted(rows: int, width: int, seed: int = 0) -> np.ndarray:
    """Uniform noise in [0, 1]. Nine rows in ten lie in one of five clusters of up to 4 columns.

    The clusters depend on `width` alone, so tables of different seeds are parts of one population.
    """
    layout, random = np.random.default_rng(width), np.random.default_rng([seed, rows])
    values, owner = random.random((width, rows)), random.integers(0, 50, rows) // 9
    for cluster in range(5):
        members = np.flatnonzero(owner == cluster)
        for j in layout.permutation(width)[: 3 + cluster % 2]:
            values[j, members] = random.normal(layout.uniform(0.1, 0.9), 0.015, len(members))
    return values.T


def numbers(rows: int, width: int) -> pa.Table:
    return as_table(planted(rows, width))


def categories(rows: int, width: int) -> pa.Table:
    """Every other column is text, with 4 to 40 values."""
    table = numbers(rows, width)
    for j in range(1, width + 1, 2):
        words = pa.array([f"kind {k}" for k in range(4 + 7 * (j - 1) % 37)])
        codes = (table[j].to_numpy().clip(0, 0.999) * len(words)).astype(int)
        table = table.set_column(j, table.column_names[j], words.take(codes))
    return table


def nulls(rows: int, width: int) -> pa.Table:
    """One value in ten is NULL."""
    blank = np.random.default_rng(1).random((width, rows)) < 0.1
    columns = zip(planted(rows, width).T, blank, strict=True)
    arrays = {f"x{j}": pa.array(column, mask=mask) for j, (column, mask) in enumerate(columns)}
    return pa.table({"id": np.arange(rows), **arrays})


def skew(rows: int, width: int) -> pa.Table:
    """Amounts in cents that span five orders of magnitude."""
    return as_table(np.exp(12 * planted(rows, width)).round(2))


def duplicates(rows: int, width: int) -> pa.Table:
    """500 distinct rows, a few of which make up most of the table."""
    return as_table(planted(500, width)[np.random.default_rng(2).zipf(1.3, rows) % 500])


def grouped(rows: int, width: int, groups: int) -> pa.Table:
    return as_table(planted(rows, width), part=np.arange(rows) % groups)


def objects(count: int) -> pa.Table:
    """A meta universe for `grouped`: `count` objects in five peer groups."""
    part = np.arange(count)
    a, b = np.random.default_rng(3).normal(part % 5, 0.05, (2, count))
    return pa.table({"part": part, "a": a, "b": b})


def drawn(table: pa.Table, rows: int) -> pa.Table:
    """So many of a table's rows, with their fractions blurred so that few are copies."""
    random = np.random.default_rng(4)
    table = table.take(random.integers(0, len(table), rows))
    for j, field in enumerate(table.schema):
        if pa.types.is_floating(field.type):
            blurred = pc.multiply(table[j], random.normal(1, 0.001, rows))
            table = table.set_column(j, field.name, blurred)
    return table
