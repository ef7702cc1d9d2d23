"""Growing a compact group of rows, and its subspace, from one seed row.

A column's window is the set of rows in an interval of that column, held as bits. Intersecting the
windows around a seed that overlap far more than independent columns would gives a core. Each
column's window is then fitted to the core, and the core to the windows, until they agree. A step
takes all columns at once, so it reaches a 60-dimensional group without visiting its projections.
"""

from typing import Any, NamedTuple

import numpy as np

from ..runtime.jit import ZERO, helper, kernel, step
from .arrays import empty, zeros
from .quantiles import smallest
from .simd import count_bits, first_bit
from .windows import WORD, between

_SEED_WINDOW = 1 / 8  # of a column's usual range; two such still share 64 rows of a sample
_STARTS = 12  # the fullest windows, where a group would be, are paired with all the others
_ROUNDS = 12  # of fitting; a window that keeps growing is too wide long before
_MEASURED = 128  # rows that place a window, to a tenth of its width
_REACH = 5.2  # median deviations each way: 3.5 sigma, which 97% of rows pass in each of 60 columns
_WIDEST = 0.8  # of the usual range; one around all of a bell takes 1.5, and a flat column 2.6
_NEARLY_ALL = 0.9  # of a group, that a new window must hold; one with fewer is a group within it
_MOST = 0.75  # that a window on one value must hold, since it cannot show a slice by growing
_ONE_VALUE = 4  # steps between values, under which a window holds just one and its neighbours
_WIDE, _NARROW = 1, 2  # a chosen column's window; others have 0
Bits = tuple[np.ndarray, np.ndarray]  # a group: the bits of its rows, and a flag for each column


class Table(NamedTuple):
    points: np.ndarray  # [column, row], float32, padded with NaN to whole words
    blanks: np.ndarray  # [column], as bits
    every: np.ndarray  # the bits of all rows
    steps: np.ndarray  # between neighbouring values of each column
    rows: int
    threshold: float  # the surprise that chance does not reach
    min_rows: int


@helper
def _shared(a: np.ndarray, b: np.ndarray) -> int:
    count = 0
    for word in range(len(a)):
        count += count_bits(a[word] & b[word])
    return count


@helper
def _width(chosen: np.ndarray) -> int:
    count = 0
    for state in chosen:
        count += state > 0
    return count


@helper
def _surprise(both: int, size: int, share: float, needed: float) -> float:
    """Log-likelihood ratio that a window with `share` of the table favours `size` rows, of which
    it has `both`. It is 0 if chi-squared, which is larger, shows it to be under `needed`."""
    excess = both - size * share
    if excess <= 0 or excess * excess < needed * size * share * (1 - share):
        return 0.0
    rest = size - both + 1e-9
    return both * np.log(both / (size * share)) + rest * np.log(rest / (size * (1 - share)))


@step
def _first(table: Table, windows: np.ndarray, shares: np.ndarray) -> int:
    """A column of the most surprising pair of windows, or -1."""
    best, column, ceiling = table.threshold / 2, -1, 1.0  # further columns will have to bear it out
    for _ in range(min(_STARTS, len(windows))):
        first = -1
        for j in range(len(windows)):
            if shares[j] < ceiling and (first < 0 or shares[j] > shares[first]):
                first = j
        ceiling, size = shares[first], _shared(windows[first], windows[first])
        for j in range(len(windows)):
            gain = _surprise(_shared(windows[first], windows[j]), size, shares[j], best)
            if j != first and gain > best:
                best, column = gain, first
    return column


@step
def _core(table: Table, seed: int, pool: np.ndarray, windows: np.ndarray, group: Bits) -> bool:
    """Narrow a group by the seed's windows on the `pool`, the most surprising first. False if none
    is surprising."""
    (rows, chosen), shares, total = group, empty(len(windows), np.float64), _shared(pool, pool)
    for j in range(len(windows)):
        centre, half = table.points[j, seed], _SEED_WINDOW / 2
        count = between(table.points, j, centre - half, centre + half, pool, windows[j])
        shares[j] = (count + (j + 1) / (len(windows) + 1)) / (total + 1)  # no two are equal
    size, is_narrowed = _shared(rows, pool), False
    column = -1 if size < total else _first(table, windows, shares)
    while True:
        if column >= 0:
            for word in range(len(rows)):
                rows[word] &= windows[column, word]
            chosen[column], is_narrowed, size = _WIDE, True, _shared(rows, rows)
        best, column = table.threshold, -1
        for j in range(len(windows) if size < total else 0):
            both = 0 if chosen[j] else _shared(rows, windows[j])
            gain = _surprise(both, size, shares[j], best) if both >= table.min_rows else 0.0
            if gain > best:
                best, column = gain, j
        if column < 0:
            return is_narrowed


@step
def _fit_window(
    table: Table, j: int, listed: np.ndarray, values: np.ndarray, window: np.ndarray
) -> float:
    """Put a window around the `listed` rows. Returns its width; infinite if most are blank."""
    count = 0
    for row in listed:
        values[count] = table.points[j, row]
        count += values[count] == values[count]
    if 2 * count <= len(listed):
        return np.inf
    centre = smallest(values[:count], count // 2)
    for i in range(count):
        values[i] = abs(values[i] - centre)
    reach = _REACH * smallest(values[:count], count // 2) * (1 + 1 / np.sqrt(count))
    if 2 * reach <= _WIDEST:
        between(table.points, j, centre - reach, centre + reach, table.every, window)
    return 2 * reach


@step
def _holds(table: Table, j: int, window: np.ndarray, rows: np.ndarray, least: float) -> bool:
    """Whether a window has the share `least` of the `rows` that are not blank, beyond chance."""
    blanks = table.blanks[j]
    both, size = _shared(rows, window), _shared(rows, rows) - _shared(rows, blanks)
    share = _shared(window, window) / (table.rows - _shared(blanks, blanks) + 1)
    return both >= least * size and _surprise(both, size, share, table.threshold) > table.threshold


@step
def _refit(table: Table, pool: np.ndarray, windows: np.ndarray, group: Bits, is_open: bool) -> int:
    """Fit the chosen windows to the group's rows in the `pool`, and if it `is_open` try the other
    columns too. Returns how many columns came or went."""
    (rows, chosen), count, changes = group, ZERO, 0
    listed, values = empty(_MEASURED, np.int64), empty(_MEASURED, np.float32)
    for word in range(len(rows)):
        rows[word] &= pool[word]
        rest = rows[word]
        while rest and count < _MEASURED:
            listed[count], rest, count = word * WORD + first_bit(rest), rest & (rest - 1), count + 1
    for j in range(len(windows)):
        was = chosen[j] > 0
        if was or is_open:
            width = _fit_window(table, j, listed[:count], values, windows[j])
            least = max(_NEARLY_ALL, _MOST + (1 - _MOST) * width)  # the rest may be flat
            is_kept = width <= _WIDEST and (was or _holds(table, j, windows[j], rows, least))
            chosen[j] = is_kept * (_NARROW if width < _ONE_VALUE * table.steps[j] else _WIDE)
            changes += is_kept != was
    return changes


@step
def _select(table: Table, windows: np.ndarray, group: Bits) -> int:
    """Make the group's rows those in all its windows. Then drop each column whose window is no
    surprise among the rows that the others select. Returns how many it dropped."""
    (rows, chosen), bits, changes = group, zeros((2, len(group[0])), np.int64), 0
    twice, others = bits[0], bits[1]
    for word in range(len(rows)):
        rows[word] = table.every[word]
    for j in range(len(windows)):
        for word in range(len(rows) if chosen[j] else 0):
            outside = ~(windows[j, word] | table.blanks[j, word])
            twice[word] |= ~rows[word] & outside
            rows[word] &= ~outside
    for j in range(len(windows)):
        if chosen[j]:
            for word in range(len(rows)):
                outside = ~(windows[j, word] | table.blanks[j, word])
                others[word] = rows[word] | outside & ~twice[word]
            if not _holds(table, j, windows[j], others, _MOST * (chosen[j] == _NARROW)):
                chosen[j], changes = 0, changes + 1
    return changes


@step
def _settle(table: Table, pool: np.ndarray, windows: np.ndarray, group: Bits, hint: Any) -> bool:
    """Fit windows and rows to one another. False if no group stays.

    A window that cut a slice from something wider grows, until it is too wide and is dropped. So do
    all the windows on a curve; the columns that they had after the first round are in the `hint`.
    """
    (rows, chosen), is_open = group, ZERO == 0
    size, was_steady = _shared(rows, pool), False
    for turn in range(_ROUNDS):
        changes = _refit(table, pool, windows, group, is_open) + _select(table, windows, group)
        before, size = size, _shared(rows, pool)
        if _width(chosen) < 2 or size < table.min_rows:
            return False
        for j in range(len(chosen) if turn == 0 else 0):
            hint[j] = chosen[j] > 0
        is_open = not changes and size <= before + np.sqrt(before)
        if was_steady and is_open:
            return True
        was_steady = is_open
    return False


@kernel
def grow(
    table: Table,
    seeds: np.ndarray,
    pool: np.ndarray,
    members: np.ndarray,
    subspaces: np.ndarray,
    hints: np.ndarray,
) -> None:
    """For each seed, narrow the bits of its `members` and add to the flags of its `subspaces` until
    they are a group's, or clear the flags. Only rows of the `pool` shape a group, and it takes them
    out. `hints` get the columns in which rows gather near each seed, group or not."""
    windows = empty((len(table.points), members.shape[1]), np.int64)
    for s in range(len(seeds)):
        group, seed, before = (members[s], subspaces[s]), seeds[s], _width(subspaces[s])
        if (
            pool[seed // WORD] >> seed % WORD & 1
            and _core(table, seed, pool, windows, group)
            and _settle(table, pool, windows, group, hints[s])
            and _width(subspaces[s]) > before
        ):
            for word in range(len(pool)):
                pool[word] &= ~members[s, word]
        else:
            for j in range(len(windows)):
                subspaces[s, j] = 0
