"""The plainest count that shows a row to be in a void: of the rows with its other values, few
have this one."""

from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

_TELLING = 4  # so many times fewer rows than the value's share of all rows would give
_SLACKS = 0, 0, 1  # of each sweep: how many times as many rows a range may take in, and one more
_PLAINER = 0.5  # the bonus for a range with one end, which is easier to read

Box = list[slice]  # of bins, on each axis


class Void(NamedTuple):
    target: int  # the axis whose range few of the rows have
    box: Box
    rows: int  # in the box
    among: int  # rows in the box but for the target
    overall: int  # rows in the target's range


def _surprise(rows: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """Half the Poisson deviance of a count that is too low. The row itself is always there."""
    rows = np.maximum(rows, 1)
    return np.where(expected > rows, expected - rows - rows * np.log(expected / rows + 1e-300), 0)


def _along(counts: np.ndarray, box: Box, axis: int) -> np.ndarray:
    """The rows of each bin on one axis that are in the box on the others, summed from the first."""
    own, sums = (
        counts[(*box[:axis], slice(None), *box[axis + 1 :])],
        np.zeros(counts.shape[axis] + 1, int),
    )
    np.add.accumulate(np.einsum(own, range(own.ndim), [axis]), out=sums[1:])
    return sums


@lru_cache(512)
def _ranges(size: int, own: int, is_category: bool, is_target: bool) -> tuple[np.ndarray, ...]:
    """The starts and stops of those that hold a bin, and the factor on the merit of each."""
    starts, stops = np.mgrid[: own + 1, own + 1 : size].reshape(2, -1)
    if is_category:
        starts, stops = np.array([own]), np.array([own + 1])
    if not is_target:  # the whole axis comes first, so that it wins a tie
        starts, stops = np.append(0, starts), np.append(size, stops)
    return starts, stops, 1 + _PLAINER * ((starts == 0) | (stops >= size - 1))


def _grown(counts: np.ndarray, cell: list[int], is_category: list[bool], target: int) -> Void:
    """From the row's cell, widen one axis at a time to the range that surprises most."""
    box, everything = [slice(k, k + 1) for k in cell], [slice(None)] * counts.ndim
    shares = _along(counts, everything, target)
    total, others = shares[-1], [axis for axis in range(counts.ndim) if axis != target]

    def open_box() -> Box:
        return [*box[:target], slice(None), *box[target + 1 :]]

    for slack, axis in product(_SLACKS, [target, *others]):
        starts, stops, factor = _ranges(
            counts.shape[axis], cell[axis], is_category[axis], axis == target
        )
        inside = _along(counts, box, axis)
        if axis == target:
            expected = inside[-1] * (shares[stops] - shares[starts]) / total
        else:
            among = _along(counts, open_box(), axis)
            share = (shares[box[target].stop] - shares[box[target].start]) / total
            expected = (among[stops] - among[starts]) * share
        rows = inside[stops] - inside[starts]
        most = (1 + slack) * rows.min() + slack
        merit = _surprise(rows, expected) * factor
        merit = (merit + 1e-6 * expected + 1e-9 * (stops - starts)) * (rows <= most)
        best = int(merit.argmax())
        box[axis] = slice(int(starts[best]), int(stops[best]))
    few, many = (int(counts[tuple(own)].sum()) for own in (box, open_box()))
    return Void(target, box, few, many, int(shares[box[target].stop] - shares[box[target].start]))


def find(
    counts: np.ndarray, cell: list[int], is_category: list[bool], targets: list[int]
) -> Void | None:
    """In a grid with blanks in its last bins. The first of `targets` that tells is taken."""
    total = counts.sum()
    for target in targets:
        void = _grown(counts, cell, is_category, target)
        expected = void.among * void.overall / total
        if expected >= _TELLING * max(void.rows, 1):
            return void
    return None
