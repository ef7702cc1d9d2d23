"""Numbers and blanks that arrive as text."""

from __future__ import annotations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..errors import SuboutError

BLANKS = ("", "na", "n/a", "#n/a", "nan", "null", "?", "-", "--", ".")
# A spelling is named for how it writes one thousand and a half.
PLAIN, COMMA_THOUSANDS, COMMA_DECIMALS = "1000.5", "1,000.5", "1.000,5"
_EXPONENT = r"([eE][-+]?\d+)?"
_PATTERNS = {
    PLAIN: rf"(\d+\.?\d*|\.\d+){_EXPONENT}|(?i:inf|infinity)",
    COMMA_THOUSANDS: r"(\d+|[1-9]\d{0,2}(,\d{3})+)(\.\d+)?",
    COMMA_DECIMALS: rf"(\d+|[1-9]\d{{0,2}}(\.\d{{3}})+)(,\d+)?{_EXPONENT}",
}


def is_blank(text: pa.Array) -> pa.Array:
    return pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(text)), pa.array(BLANKS, text.type))


def _filled(text: pa.Array) -> pa.Array:
    return pc.if_else(is_blank(text), pa.scalar(None, text.type), pc.utf8_trim_whitespace(text))


def _fits(text: pa.Array, spelling: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^[-+]?({_PATTERNS[spelling]})$")


def spelling_of(text: pa.Array, name: str) -> str | None:
    """How a column spells its numbers, or None if it holds other text or zero-padded codes."""
    text = _filled(text).drop_null()
    fitting = [s for s in _PATTERNS if pc.all(_fits(text[:64], s)).as_py()]
    fitting = [s for s in fitting if pc.all(_fits(text, s)).as_py()]
    if not fitting or pc.any(pc.match_substring_regex(text, r"^0\d+$")).as_py():
        return None
    if fitting[0] != PLAIN and len(fitting) > 1:
        example = pc.min(text.filter(pc.match_substring(text, ","))).as_py()
        raise SuboutError(
            f"column {name!r} holds numbers such as {example!r}, where the comma could mark"
            " thousands or decimals. Convert it with replace() and a cast, read the file with"
            " decimal_separator := ',' or thousands := ',', or name it in exclude"
        )
    return fitting[0]


def stray_text(text: pa.Array) -> str | None:
    """In a column that is nearly all numbers, one value that is not."""
    text = _filled(text).drop_null()
    if (
        not len(text)
        or pc.mean(_fits(text[:: len(text) // 256 + 1], PLAIN).cast("int8")).as_py() < 0.5
    ):
        return None
    strays = text.filter(pc.invert(_fits(text, PLAIN)))
    return pc.min(strays).as_py() if 0 < len(strays) <= 0.05 * len(text) else None


def parse(text: pa.Array, spelling: str, name: str) -> np.ndarray:
    text = _filled(text)
    strays = text.filter(pc.invert(_fits(text, spelling)))
    if len(strays):
        raise SuboutError(
            f"column {name!r} should hold numbers written like {spelling}, but has"
            f" {strays[0].as_py()!r}. Convert it with TRY_CAST, which makes such values NULL"
        )
    for old, new in replacements(spelling):
        text = pc.replace_substring(text, old, new)
    return pc.utf8_ltrim(text, "+").cast(pa.float64()).to_numpy(zero_copy_only=False)


def replacements(spelling: str) -> list[tuple[str, str]]:
    """What turns a spelling into the plain one."""
    return {COMMA_THOUSANDS: [(",", "")], COMMA_DECIMALS: [(".", ""), (",", ".")]}.get(spelling, [])
