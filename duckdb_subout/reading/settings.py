"""What a user can say about how a file is read."""

from typing import NamedTuple


class Reading(NamedTuple):
    decimal_mark: str | None = None
    date_order: str | None = None
    as_text: list[str] | None = None
    delimiter: str | None = None
    skip: int | None = None
    skip_last: int | None = None
    header: str | None = None
    null: list[str] | None = None
    sheet: str | None = None
    # "fit" or "score": a model learns a decimal mark from the text, and later supplies it.
    role: str | None = None
    # In SQL a result is joined to the file as DuckDB alone reads it, so columns keep the names and
    # types that they have there. The command's results stand alone, so their values are tidied.
    tidy: bool = False
