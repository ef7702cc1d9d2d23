"""Tracks: the columns that are followed through an entity's rows, and the part that each plays."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..features import context
from ..features.columns import CATEGORY, DAY, INTERVAL, NUMBER
from ..features.feature import HOUR, WEEKDAY, Feature

AMOUNT = "amount"  # compared by ratio, and added up
SIZE = "size"  # compared by ratio, as a balance is
MEASURE = "measure"  # compared by difference, as a temperature is
KIND, PARTY = "kind", "party"  # a category with few values, and one with many
SIGN, HOURS = "sign", "hours"  # kinds that come from an amount and from the time, as WEEKDAY does
ROLES = AMOUNT, SIZE, MEASURE, KIND, PARTY, SIGN, HOURS, WEEKDAY
HOURS_STEP = 3  # a time of day is two steps, so that two grids cover any three hours
_KINDS = 32  # values of a category that are kinds of row; more are counterparties
_WIDE = 2.0  # the ninth decile of a column over its first, from which on ratios mean more than gaps
_LAG, _DRIFTING = 8, 0.8  # a balance is nearer to its last value than to that of 8 rows before
_MOST = {AMOUNT: 2, MEASURE: 16, KIND: 4, PARTY: 3}  # a budget; the most varied are followed


class Track(NamedTuple):
    role: str
    name: str  # of the feature or column that it comes from

    def values(self, source: np.ndarray) -> np.ndarray:
        """From those of the feature, or the times."""
        if self.role == SIGN:
            return source < 0
        if self.role in (HOURS, WEEKDAY):
            part, step = (HOUR, HOURS_STEP) if self.role == HOURS else (WEEKDAY, 1)
            return np.nan_to_num(context.calendar_values(part, source) // step).astype(np.int8)
        return source


def with_role(tracks: list[Track], *roles: str) -> list[int]:
    return [k for k, track in enumerate(tracks) if track.role in roles]


def changes_within(entity: np.ndarray, values: np.ndarray, lag: int = 1) -> np.ndarray:
    """How far values lie from those so many rows before in their entity."""
    found = np.abs(values[lag:] - values[:-lag])[entity[lag:] == entity[:-lag]]
    return found[found == found]


def _of_number(entity: np.ndarray, values: np.ndarray) -> tuple[str, float]:
    """A role, and how much the column varies within entities."""
    values = np.where(np.isfinite(values), values, np.nan)
    if not (changes := changes_within(entity, values)).any():
        return MEASURE, 0.0
    sizes = np.where(values == 0, np.nan, np.abs(values))
    low, high = np.nanquantile(sizes, [0.1, 0.9])
    if high / _WIDE < low:
        return MEASURE, float((changes > 0).mean())
    near, far = (changes_within(entity, np.log(sizes), lag) for lag in (1, _LAG))
    variation = float(near.sum()) / max(len(changes), 1) or np.finfo(float).tiny
    is_drifting = len(far) > 0 and near.sum() * len(far) < _DRIFTING * far.sum() * len(near)
    return SIZE if is_drifting else AMOUNT, variation


def _of_category(entity: np.ndarray, codes: np.ndarray, is_kind: bool) -> tuple[str, float]:
    """A party must come back at times, or it only names the row."""
    is_known = codes >= 0
    pairs = len(np.unique(entity[is_known].astype(np.int64) << 32 | codes[is_known].astype(int)))
    variation = (changes_within(entity, np.fmax(codes, -1)) > 0).sum()
    if is_kind:
        return KIND, float(variation)
    return PARTY, float(min(variation, is_known.sum() - pairs))


def choose(
    features: list[Feature],
    values: np.ndarray,
    free: Mapping[str, np.ndarray],
    entity: np.ndarray,
    time: tuple[str, np.ndarray] | None,
) -> list[Track]:
    """From some rows in the order of entity and time: `values[feature, row]`, and the codes of the
    columns of `free` text. Each role's tracks come most varied first."""
    found = {name: _of_category(entity, codes, False) for name, codes in free.items()}
    for feature, own in zip(features, values, strict=True):
        if feature.kind == CATEGORY:
            found[feature.name] = _of_category(entity, own, len(feature.labels) <= _KINDS)
        elif feature.kind in (NUMBER, INTERVAL) and not (feature.is_context or feature.origin):
            found[feature.name] = _of_number(entity, own)
    chosen: list[Track] = []
    for name, (role, variation) in sorted(found.items(), key=lambda item: -item[1][1]):
        if role == AMOUNT and len(with_role(chosen, AMOUNT)) == _MOST[AMOUNT]:
            role = SIZE
        budget, *others = (MEASURE, SIZE) if role in (MEASURE, SIZE) else (role,)
        if variation and len(with_role(chosen, budget, *others)) < _MOST[budget]:
            chosen.append(Track(role, name))
    if time is None:
        return [chosen[k] for k in with_role(chosen, AMOUNT, SIZE, MEASURE)]
    for feature, own in zip(features, values, strict=True):
        if Track(AMOUNT, feature.name) in chosen and (own < 0).any():
            chosen.append(Track(SIGN, feature.name))
    name, times = time
    return chosen + [Track(HOURS, name)] * bool((times % DAY).any()) + [Track(WEEKDAY, name)]
