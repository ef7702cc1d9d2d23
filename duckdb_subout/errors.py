"""The errors that the functions raise. Inside a query DuckDB wraps them, with their text."""

MODEL_AS_TEXT = (
    "a model cannot be read from CSV, which turns its numbers into text. Keep it as Parquet or in a"
    " table. To recover this one: COPY (FROM read_csv('model.csv', max_line_size := 100000000,"
    " types := {'numbers': 'DOUBLE[]'})) TO 'model.parquet'"
)


class SuboutError(Exception):
    """Bad input or options. The message names the cause and what to do instead."""


class Unreadable(SuboutError):
    """A column of new rows holds another kind of value than a model's feature."""


class Cancelled(SuboutError):
    """The query that wanted the result has gone."""
