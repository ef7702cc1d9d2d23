"""From terms that might add up to a column to a formula: its weights, tolerance and scope."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ..features.columns import NUMBER
from . import robust
from .columns import SampleColumn
from .formula_terms import ROWS_A_TERM, Candidate, candidates
from .formulas import Formula, Product, product
from .keys import sizes_of
from .profiles import QUANTILES, SINGLE

_SHARP = 0.02  # the widest tolerance, as a share of the column's interquartile range
_CLEAR = 0.1  # and as a share of any term's deviation
_EXACT = 1e-12  # the relative error that arithmetic alone leaves
_HOLDS = 0.8  # of the rows that it applies to
_FEW = 12  # values of a column that can limit a formula's scope


def _short(weight: float, doubt: float) -> float:
    """The number with the fewest digits that is within `doubt` of it."""
    short = (float(f"{weight:.{digits}g}") for digits in range(1, 18))
    return next(w for w in short if abs(w - weight) <= doubt) if abs(weight) > doubt else 0.0


def _weighted(terms: list[Product], values: np.ndarray, column: SampleColumn) -> list[tuple]:
    """Least squares, with the weights rounded one at a time, and last the constant."""
    data, left = np.array([product(own, values) for own in terms]), values[column.place]
    found, grain = [], column.step / 2 + 1e-12 * np.abs(left).max()
    for k, own in enumerate(terms):
        centred, target = data[k:] - data[k:].mean(axis=1, keepdims=True), left - left.mean()
        units = robust.standardise(centred)
        inverse = np.linalg.pinv(centred.T)
        slopes = inverse @ target
        doubt = 5 * max(np.std(target - slopes @ centred), grain) * np.linalg.norm(inverse[0])
        weight = _short(slopes[0] / units[0], (doubt + 1e-9 * abs(slopes[0])) / units[0])
        found.append((weight, own))
        left = left - weight * data[k]
    found.append((_short(robust.median(left), 1.01 * grain + np.std(left) / 2), ()))
    return [(weight, own) for weight, own in found if weight]


def _plainness(formula: Formula, sample: np.ndarray) -> tuple:
    """Sorts first the way that people would write it: short weights, few minus signs, a total."""
    weights = [weight for weight, _ in formula.terms]
    digits = sum(len(f"{abs(weight):.12g}".strip("0.")) for weight in weights)
    return digits, sum(weight < 0 for weight in weights), -np.nanmean(sample[formula.column])


def _known(values: np.ndarray) -> np.ndarray:
    """Without their blanks, unless they have nothing else."""
    known = values[values == values]
    return known if len(known) else values


def _with_tolerance(
    formula: Formula, columns: dict[int, SampleColumn], sample: np.ndarray, widest: float
) -> Formula | None:
    """With the narrowest tolerance that takes in about as many rows as any."""
    # Every term must vary by far more than the tolerance, or it could be there by chance.
    for weight, own in (term for term in formula.terms if term[1]):
        widest = min(widest, _CLEAR * abs(weight) * _known(product(own, sample)).std())
    options = [formula]
    if any(columns[j].is_single for j in formula.columns):
        options = [formula := replace(formula, precision=2 * SINGLE)]
    # A count is not rounded, and a factor of that size would let anything pass.
    for j in (j for j in formula.columns if j == formula.column or columns[j].step < 1):
        options.append(replace(formula, rounded=j, step=columns[j].step))
    rated = []
    for option in options:
        computed, tolerance = option.computed(sample)
        if (width := robust.median(_known(tolerance))) <= widest:
            errors = np.abs(computed - sample[option.column])
            rated.append((width, np.count_nonzero(errors <= tolerance), option))
    most = max((holds for _, holds, _ in rated), default=0)
    enough = (own for own in rated if own[1] >= most - most // 200)
    is_found = len(formula.columns) > 1 and most >= ROWS_A_TERM * (3 + 3 * formula.free_weights)
    return min(enough, key=lambda own: own[0])[2] if is_found else None


def _with_rare_term(
    formula: Formula, others: list[SampleColumn], sample: np.ndarray, step: float
) -> Candidate | None:
    """Its terms and one that is mostly 0, such as a discount; and the rows that they fit."""
    (holds, broken), terms = formula.tested(sample), [own for _, own in formula.terms if own]
    computed, tolerance = formula.computed(sample)
    left, tolerance = sample[formula.column] - computed, tolerance + step
    best, most = None, holds.sum() + ROWS_A_TERM
    for other in others if broken.sum() > ROWS_A_TERM else ():
        is_rare = other.kind == NUMBER and other.profile.typical == 0
        for term in [
            (*own, other.place) for own in [(), *terms] if is_rare and other.place not in own
        ]:
            own = product(term, sample)
            if (rows := broken & (np.abs(own) > 0)).sum() > ROWS_A_TERM:
                errors = np.abs(left - robust.median(left[rows] / own[rows]) * own)
                fits = errors <= tolerance + 1e-2 * np.abs(left)
                if fits.sum() > most:
                    best, most = ([*terms, term], np.flatnonzero(fits)), fits.sum()
    return best


def _with_scope(formula: Formula, others: list[SampleColumn], sample: np.ndarray) -> Formula:
    """Limited to some values of one column, if its other values account for the broken rows."""
    holds, broken = formula.tested(sample)
    best, fewest = None, broken.sum() / 2
    for other in others if broken.sum() > ROWS_A_TERM else ():
        numbers, sizes = other.exact.numbers, other.exact.sizes
        if other.place in formula.columns or not len(sizes):
            continue
        if len(sizes) > _FEW:  # its commonest value against all others, as no discount and some
            numbers = np.where(numbers == sizes.argmax(), 0, -1)
        good, bad = (sizes_of(numbers, own) for own in (holds, broken))
        kept = np.flatnonzero(good > bad)
        outside = ~np.isin(numbers, kept)
        if bad[kept].sum() < fewest and broken[outside].sum() > holds[outside].sum() and len(kept):
            values = np.unique(other.values[~outside]).tolist()
            best, fewest = (other.place, values), bad[kept].sum()
    return replace(formula, scope=best)


def _widest(column: SampleColumn) -> float:
    return _SHARP * np.ptp(column.profile.quantiles[QUANTILES // 4 : -(QUANTILES // 4)])


def _fitted(
    column: SampleColumn, candidate: Candidate, columns: dict[int, SampleColumn], sample: np.ndarray
) -> Formula | None:
    """With weights and a tolerance, and counted in the sample."""
    terms, rows = candidate
    for _ in range(2):  # again, without the rows that were only near
        weighted = _weighted(terms, sample.take(rows, axis=1), column)
        formula = Formula(column.place, weighted, _EXACT, column.place, 0.0)
        if not (found := _with_tolerance(formula, columns, sample, _widest(column))):
            return None
        terms, rows = _as_candidate(found, sample)
    return found and found.counted(sample)


def _as_candidate(formula: Formula, sample: np.ndarray) -> Candidate:
    return [own for _, own in formula.terms if own], np.flatnonzero(formula.tested(sample)[0])


def _variants(
    formula: Formula, columns: dict[int, SampleColumn], sample: np.ndarray
) -> Iterator[Candidate]:
    """With a rare term more, or without a factor that is the same in most rows."""
    others = [other for other in columns.values() if other.place != formula.column]
    if longer := _with_rare_term(formula, others, sample, columns[formula.column].step):
        yield longer
    terms, rows = _as_candidate(formula, sample)
    for term in (term for term in terms if len(term) > 1):
        for j in (j for j in term if not columns[j].is_spread and columns[j].profile.typical):
            shorter = [tuple(k for k in own if k != j) if own == term else own for own in terms]
            yield list(dict.fromkeys(shorter)), rows


def _completed(
    column: SampleColumn, candidate: Candidate, columns: dict[int, SampleColumn], sample: np.ndarray
) -> Formula | None:
    """The candidate's formula, or a variant of it for as long as one holds in more rows."""
    best = _fitted(column, candidate, columns, sample)
    while best and best.broken >= ROWS_A_TERM:
        variants = (
            _fitted(column, own, columns, sample) for own in _variants(best, columns, sample)
        )
        if not (better := next((own for own in variants if own and own.holds > best.holds), None)):
            break
        best = better
    return best


def search(
    column: SampleColumn,
    others: list[SampleColumn],
    sample: np.ndarray,
    free: set[int],
    degree: int,
) -> Formula | None:
    """A formula with `column` in it, and products of up to `degree` columns; with 0, a plain sum.

    The most promising of the `others` come first. It may be stated for one of the `free` ones.
    """
    columns = {own.place: own for own in (column, *others)}
    best, most, completed = None, 0, []
    for exact in candidates(column, others, sample, degree, _widest(column) / 2):
        if exact[0] in completed or not (found := _completed(column, exact, columns, sample)):
            continue
        completed.append(exact[0])
        # A sum can be stated for any column that stands alone in it.
        (terms, rows), ways = _as_candidate(found, sample), [found]
        terms.append((column.place,))
        for j in (j for j in found.columns if j in free and [t for t in terms if j in t] == [(j,)]):
            way = _fitted(columns[j], ([t for t in terms if j not in t], rows), columns, sample)
            ways += [way] if way and way.holds >= _HOLDS * len(rows) else []
        found = min(ways, key=lambda way: _plainness(way, sample))
        everywhere, found = found.rows, _with_scope(found, others, sample).counted(sample)
        if found.holds >= max(_HOLDS * found.rows, everywhere / 2, most):
            best, most = found, found.holds + ROWS_A_TERM  # a longer one must explain more
            if not found.scope and found.broken < ROWS_A_TERM:
                break
    return best
