"""When two values, as text, are the same category."""

import datetime as dt
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Decimal

Key = tuple[str | None, ...]  # the values of one or more columns
_WHOLE = re.compile(r"-?\d+\.0+|-?\d(\.\d+)?e\+\d\d")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+][\d:]+)?")
_CLOCK = re.compile(r"(\d\d:\d\d)(:\d\d)?(\.\d+)?")
_BOOLEANS = {"true": "1", "false": "0"}
_TRUTHS = {"yes": "1", "no": "0", "t": "1", "f": "0"}
_PUNCTUATION = str.maketrans("\u2018\u2019\u201c\u201d\u2013\u2014", "''\"\"--")


def _trimmed(fraction: str) -> str:
    return fraction.rstrip("0").rstrip(".")


def typeless(text: str) -> str:
    """The same for a value of any SQL type or time zone: true and 1, 7 and 7.0."""
    if text[:1].isalpha():
        return _BOOLEANS.get(text, text)
    if _WHOLE.fullmatch(text) and (number := Decimal(text)) == int(number):
        return str(int(number))
    if match := _CLOCK.fullmatch(text):
        return match[1] + (match[2] or ":00") + _trimmed(match[3] or "")
    if match := _MOMENT.fullmatch(text):
        with suppress(ValueError, OverflowError):
            moment = dt.datetime.fromisoformat(text)
            moment = moment.replace(tzinfo=None, microsecond=0) - (
                moment.utcoffset() or dt.timedelta()
            )
            return f"{moment}{_trimmed(match[1] or '')}".removesuffix(" 00:00:00")
    return text


def folded(text: str) -> str:
    """The same, too, whatever the letter case, spacing, typography or closing full stop."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).translate(_PUNCTUATION)
    text = typeless(" ".join(text.split())).casefold()
    text = text.removesuffix(".") if text[-2:-1].isalpha() else text
    return _BOOLEANS.get(text, text)


def _retyped(text: str) -> str:
    """What a reader of CSV may have made of it, in a file that had no other text in the column."""
    key = folded(text)
    return _trimmed(key) if re.fullmatch(r"-?\d+\.\d+", key) else _TRUTHS.get(key, key)


def in_form(form: Callable[[str], str], key: Key) -> Key:
    return tuple(text and form(text) for text in key)


def merged(keys: Sequence[Key], counts: Sequence[int]) -> dict[Key, list[int]]:
    """For each category, the places in `keys` of its spellings, the commonest first."""
    found: dict[Key, list[int]] = {}
    for place, key in enumerate(keys):
        found.setdefault(in_form(folded, key), []).append(place)
    for places in found.values():
        if len(places) > 1:
            places.sort(key=lambda place: (-counts[place], keys[place]))
    return found


class Known:
    """The spellings that a model has seen, and which of them a new one stands for."""

    def __init__(self, keys: Iterable[Key], are_categories: bool = True) -> None:
        self._keys = dict.fromkeys(keys)
        self._forms = [typeless, folded, _retyped] if are_categories else [typeless]
        self._by_form: dict[Callable, dict[Key, Key]] = {}

    def _match(self, form: Callable[[str], str], key: Key) -> Key | None:
        if form not in self._by_form:
            self._by_form[form] = {in_form(form, own): own for own in reversed(self._keys)}
        return self._by_form[form].get(in_form(form, key))

    def find(self, key: Key) -> tuple[Key, bool]:
        """The known key, or else `key`; and whether it is new in more than its type."""
        if key in self._keys:
            return key, False
        for form in self._forms:
            if (found := self._match(form, key)) is not None:
                return found, form is folded
        return key, True
