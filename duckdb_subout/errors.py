"""The errors that the functions raise. Inside a query DuckDB wraps them, with their text."""


class SuboutError(Exception):
    """Bad input or options. The message names the cause and what to do instead."""


class Cancelled(SuboutError):
    """The query that wanted the result has gone."""
