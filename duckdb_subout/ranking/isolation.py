"""Evidence from all of a row's columns at once: how far it lies from the bulk of the rows."""

from dataclasses import dataclass

import numpy as np

from ..features.sampling import SAMPLE_ROWS
from ..kernels.neighbours import CAP, CODE_GAP, TILE, VALUE
from . import chances
from .chances import Tails
from .views import BROAD_SIZE, RESOLUTION, Pool, View, lowest

CENTRAL = 0.75  # of the rows are the bulk, so that a clump of outliers cannot vouch for itself
PASSES = 2  # that choose them, each from those of the last; more would let chance build up
ROUGH_SIZE = 3  # of those passes' samples, to which even a tenth of the rows is remote
_ROUGH_ROUNDS = 12, 64  # the least; and what steadies a small table's bulk
_ROUGH_VALUES = 1 << 20  # a budget: rounds times the values in the sample
_ROWS_A_ROUND = 4  # fewer rows have little more to show
KIND = 0.1  # a category with this share of the rows belongs to the bulk, however remote
_REFINED = 0.3  # of the rows, whose order matters, are measured against more samples
_USES = 12  # samples that each row of a small table is in


def excess(rows: np.ndarray, parts: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """How much further than `usual` staged rows lie in each column; NaN in a blank."""
    found = parts - usual
    np.copyto(found, np.nan, where=rows[:, CAP] == 0)
    return found


@dataclass(frozen=True)
class Isolation:
    view: View
    usual: np.ndarray  # what each column adds to the distance of a central row; NaN for context
    knots: np.ndarray  # these two as `chances.curve` gives them
    tail: Tails

    def of(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each row's score, and its `excess`."""
        distances, parts = self.view.with_parts(rows)
        scores = chances.on_curve(distances, self.knots, self.tail)
        return scores, excess(rows, parts, self.usual)


def _kinds(sample: np.ndarray, is_category: np.ndarray) -> np.ndarray:
    """Flags for the rows of each large category."""
    found = [np.ones(len(sample), bool)]
    for k in np.flatnonzero(is_category):
        codes = np.where(sample[:, CAP, k] > 0, sample[:, VALUE, k] / CODE_GAP + 1, 0).astype(int)
        large = np.flatnonzero(np.bincount(codes)[1:] >= KIND * len(codes))
        found += [codes == code + 1 for code in large]
    return np.array(found)


def _central(distances: np.ndarray, kinds: np.ndarray) -> np.ndarray:
    """A row is judged among those of its remotest kind, whose middle row then is in the bulk."""
    order = np.argsort(distances)
    ranks = kinds[:, order].cumsum(axis=1, dtype=np.int32)
    middles = distances[order[(2 * ranks >= ranks[:, -1:]).argmax(axis=1)]]
    return lowest(distances - (kinds * middles[:, None]).max(axis=0), CENTRAL)


def learn(sample: np.ndarray, is_category: np.ndarray, is_context: np.ndarray) -> Isolation:
    """From staged rows, and flags for their columns."""
    pool, kinds, central = Pool(sample), _kinds(sample, is_category), np.arange(len(sample))
    (least, most), n = _ROUGH_ROUNDS, len(sample)
    rough = max(least, min(most, n // _ROWS_A_ROUND, _ROUGH_VALUES // (n * len(is_category))))
    for _ in range(PASSES):
        central = _central(pool.view(central, ROUGH_SIZE, rough).distances(sample), kinds)
    rounds = -(-min(_USES * len(sample), SAMPLE_ROWS) // (BROAD_SIZE * TILE))
    first = pool.view(central, BROAD_SIZE).distances(sample)
    view = pool.view(central, BROAD_SIZE, rounds).staged(first, _REFINED)
    distances, parts = view.with_parts(sample)
    usual = np.where(is_context, np.nan, parts[central].mean(axis=0, dtype=float))
    return Isolation(view, usual.astype(np.float32), *chances.curve(distances, RESOLUTION))
