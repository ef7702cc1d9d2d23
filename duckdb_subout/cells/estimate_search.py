"""Fitting a number's estimate to a sample that has wrong values and blanks in it."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ..features.columns import NUMBER
from ..kernels.regression import piecewise, prune
from . import robust
from .columns import Grouping, SampleColumn
from .estimates import (
    BEND,
    FREEDOMS,
    IS,
    LINE,
    ByKey,
    Estimate,
    Term,
    Trend,
    centres,
    density,
    evaluate,
    scaled,
)
from .keys import hashed, numbered, sizes_of
from .lookup_search import STRAYS
from .profiles import QUANTILES, SINGLE

_MOST_GIVEN = 6
_ROWS_A_TERM = 20  # that a bend, a category's own term or a spread must rest on
_FLAGGED = 12  # categories that have a term each; a code with more has medians
_PIECES = 3, 8  # of a curve: while columns are chosen, and once they are
# Shares of the rows between which a spread is measured, from either end, where it changes most.
_SPREAD_CUTS = np.array([1, 3, 8, 16, 32]) / 64
_CHANCE, _WORTH = 14, 0.01  # a term explains so many rows' worth of variance, and such a share
_CODE_WORTH = 0.05  # the same for a code
_CLIP = 6  # median errors, beyond which an error is taken for a wrong value
_QUARTILES, _WIDER = 1.35, 3  # the deviations between them; and more than chance widens that
_UNEXPLAINED = 0.5  # of the variance; with more, hardly any value is beyond doubt wrong
_LEAST_GAIN = 0.03  # nats a row


def _shift(column: SampleColumn, in_logs: bool) -> float:
    """What to add before taking logarithms, or 0 if they make no sense or no difference."""
    low, *_, high = column.profile.quantiles[1:-1]
    if (
        not in_logs
        or column.kind != NUMBER
        or column.ordered[len(column.ordered) // 1000] < 0
        or 0.8 * high <= low
    ):
        return 0.0
    positive = column.ordered[np.searchsorted(column.ordered, 0, "right") :]
    return float(low / 100 if low else positive[len(positive) // 20] if len(positive) else 0)


def _terms(column: SampleColumn, in_logs: bool, pieces: int) -> list[Term]:
    place, ordered = column.place, column.ordered
    if not column.profile.is_number:
        sizes = np.bincount(ordered.astype(int))
        common = np.flatnonzero(sizes >= min(_ROWS_A_TERM, len(ordered) / 5))
        common = common if len(common) <= _FLAGGED else common[:0]
        return [Term(place, IS, 0.0, float(code)) for code in common]
    shift, pieces = _shift(column, in_logs), min(pieces, len(ordered) // _ROWS_A_TERM)
    knots = {ordered[k * len(ordered) // pieces] for k in range(1, pieces)} - {*ordered[[0, -1]]}
    bends = scaled(np.array(sorted(knots)), shift).tolist()
    return [Term(place, LINE, shift), *(Term(place, BEND, shift, knot) for knot in bends)]


class _Fit(NamedTuple):
    terms: list[Term]
    weights: np.ndarray
    rows: np.ndarray
    errors: np.ndarray


def _regress(
    terms: list[Term], target: Term, sample: np.ndarray, rows: np.ndarray, code: Grouping | None
) -> _Fit:
    """A robust fit with the terms that matter, within the groups of a `code`."""
    data = evaluate([*terms, target], sample)
    data = data if len(rows) == data.shape[1] else data.take(rows, axis=1)
    if (blanks := np.isnan(data)).any():
        data[blanks] = 0
        data -= ~blanks * (data.sum(axis=1) / (~blanks).sum(axis=1).clip(1))[:, None]
    else:
        data -= data.mean(axis=1, keepdims=True)
    if code is not None:
        sizes = np.bincount(numbers := code.numbers[rows].astype(np.intp)).clip(1)
        for own in data:
            own -= (np.bincount(numbers, own) / sizes).take(numbers)
    units = robust.standardise(data)
    usable = np.flatnonzero(units[:-1] > 0)
    if len(usable) > len(rows) // 4:
        usable = np.sort(usable[np.argsort(-np.abs(data[usable] @ data[-1]))[: len(rows) // 4]])
    weights, least = np.ones(len(rows)), max(_CHANCE / (len(rows) + _CHANCE), _WORTH)

    def refit(rounds: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        own = data[np.append(usable, -1)]
        for _ in range(rounds):
            found = robust.fit(own, weights)
            weights[:] = robust.weights_for(found[2])
        return found

    # The first pruning is lenient, since wrong values still hide small terms.
    for rounds, share, most in ((2, least / 10, 2 * _MOST_GIVEN), (3, least, _MOST_GIVEN)):
        owners = np.unique([terms[k].column for k in usable], return_inverse=True)[1]
        usable = usable[prune(np.linalg.inv(refit(rounds)[0]), owners, share, most)]
    _, slopes, errors = refit(3)
    slopes = slopes * units[-1] / units[usable]
    return _Fit([terms[k] for k in usable], slopes, rows, errors * units[-1])


def _held_out(grouping: Grouping, rows: np.ndarray, own: np.ndarray, prior: float) -> np.ndarray:
    """For each of `rows`, the mean of `own` over the others in its group and `prior` zeros."""
    numbers = grouping.numbers[rows] + 1
    return (np.bincount(numbers, own)[numbers] - own) / (np.bincount(numbers)[numbers] - 1 + prior)


def _best_code(fit: _Fit, others: list[SampleColumn]) -> Grouping | None:
    limit = _CLIP * robust.median(np.abs(fit.errors))
    errors = fit.errors.clip(-limit, limit)
    errors, best = errors - errors.mean(), None
    least = (1 - max(_CODE_WORTH, _CHANCE / len(errors))) * (errors @ errors)
    for other in others:
        is_code = not other.profile.is_number or other.profile.step == 1
        if is_code and other.keys and other.has_repeats:
            left = errors - _held_out(other.exact, fit.rows, errors, 1)
            if left @ left < least:
                best, least = other.exact, left @ left
    return best


def _added(left: np.ndarray, starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The variance of each code whose rows, in order, are spread far more than those of others."""
    spreads = (left[starts + 3 * sizes // 4] - left[starts + sizes // 4]) / _QUARTILES
    usual = robust.median(spreads)
    return np.square(spreads * ((sizes >= _ROWS_A_TERM) & (spreads > _WIDER * usual)))


def _offsets(code: Grouping, left: np.ndarray, values: np.ndarray) -> ByKey | None:
    """The median of what is `left` for each code with three rows, and the nearest other value."""
    rows = np.flatnonzero(np.isfinite(left + code.part.of(values)))
    keys, left = code.part.of(values)[rows], left[rows]
    order = np.argsort(left)
    order = order[np.argsort(keys[order], kind="stable")]
    numbers, starts = numbered(hashed([keys[order]]))
    sizes, left = sizes_of(numbers), left[order]
    starts, sizes = starts[sizes > 2], sizes[sizes > 2]
    if not len(sizes):
        return None
    below, median, above = left[starts + sizes // 2 + np.array([[-1], [0], [1]])]
    runner_up = np.where(median - below <= above - median, below, above)
    # A median of n values has π / 2n of their variance.
    numbers = np.array(
        [median, runner_up, _added(left, starts, sizes), np.sqrt(1 + np.pi / 2 / (sizes - 1))]
    )
    middle = robust.median(left)
    other = middle, middle, np.mean(np.square(median - middle)), 1
    return ByKey(code.part, keys[order[starts]], np.column_stack([numbers, other]))


def _spreads(centre: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The mean size of the errors, along the rising centres."""
    order, n, found = np.argsort(centre), len(centre), {}
    cuts = [cut for cut in (_SPREAD_CUTS * n).astype(int) if cut >= 2 * _ROWS_A_TERM]
    cuts = cuts[::-1][:: 1 + (n < 16 * _ROWS_A_TERM)]
    for own in np.split(order, sorted({*cuts, *(n - cut for cut in cuts[1:])})):
        limit = _CLIP * robust.median(sizes[own])
        found[centre[own[len(own) // 2]]] = np.minimum(sizes[own], limit).mean()
    heights = list(found.values())
    found = (
        {centre[order[n // 200]]: heights[0]} | found | {centre[order[-1 - n // 200]]: heights[-1]}
    )
    return np.array([list(found), list(found.values())])


def _factors(sizes: np.ndarray, rows: np.ndarray, others: list[SampleColumn]) -> ByKey | None:
    """The column that says most about the errors' `sizes`, whose mean is about 1."""
    excess, best = np.minimum(sizes, _CLIP) - 1, None
    least = (excess + 1).sum() - max(_CHANCE, _WORTH * len(rows))
    for other in others:
        for grouping in other.groupings[-1:]:
            factors = 1 + _held_out(grouping, rows, excess, _ROWS_A_TERM)
            if (cost := (np.log(factors) + (excess + 1) / factors).sum()) < least:
                best, least = (other, grouping), cost
    if best is None:
        return None
    numbers = best[1].numbers[rows] + 1
    factors = 1 + np.bincount(numbers, excess) / (np.bincount(numbers) + _ROWS_A_TERM)
    present, firsts = np.unique(numbers, return_index=True)
    part, known = best[1].part, present > 0
    keys = part._replace(column=0).of(best[0].values[None])[rows[firsts[known]]]
    return ByKey(part, keys, np.append(factors[present[known]], 1))


@lru_cache(1)
def _shapes() -> tuple[np.ndarray, list[tuple[float, int]], np.ndarray]:
    """Sizes of errors; scales and degrees of freedom; and each one's log density at each size."""
    sizes = 2 ** (np.arange(-40, 41) / 4)
    scales = np.geomspace(0.1, 2.5, 24).tolist()
    shapes = [(scale, freedom) for scale in scales for freedom in FREEDOMS]
    ones = np.ones(len(sizes))
    found = np.array([density(sizes, scale * ones, freedom) for scale, freedom in shapes])
    return sizes, shapes, np.log(found + STRAYS * density(sizes, 8 * ones, 1))


def _shape(sizes: np.ndarray) -> tuple[float, float]:
    """The likeliest scale and degrees of freedom."""
    steps, shapes, logs = _shapes()
    counts = np.bincount(np.searchsorted(steps[:-1] * 2**0.125, sizes), minlength=len(steps))
    return shapes[int((logs @ counts).argmax())]


def _marginal(
    own: np.ndarray, centre: np.ndarray, spread: np.ndarray, freedom: float
) -> np.ndarray:
    """The density of a value under the estimates of all rows, of which a few stand for the rest."""
    levels = np.array([0.002, 0.006, *np.linspace(0.02, 0.98, QUANTILES // 3), 0.994, 0.998])
    knots = np.unique(np.sort(own)[(levels * len(own)).astype(int)])
    rows = np.argsort(centre)[:: len(centre) // 256 + 1]
    widths = np.hypot(spread[rows], np.gradient(knots)[:, None] / 2)
    densities = density(knots[:, None] - centre[rows], widths, freedom).mean(axis=1)
    return np.array([knots, np.log(densities + 0.1 / len(own) / np.gradient(knots))])


def _fit(
    column: SampleColumn, others: list[SampleColumn], sample: np.ndarray, in_logs: bool
) -> tuple[float, _Fit, Grouping | None]:
    """The mean logarithm of the errors in the user's units, the fit, and the code that it needs."""
    target = Term(column.place, LINE, _shift(column, in_logs))
    rows = np.flatnonzero(column.values == column.values)
    terms = [term for other in others for term in _terms(other, in_logs, _PIECES[0])]
    fit = _regress(terms, target, sample, rows, None)
    if code := _best_code(fit, others):
        within = rows[np.append(code.sizes, 0)[code.numbers[rows]] > 2]
        code = code if len(within) >= _ROWS_A_TERM else None
    if code:
        fit = _regress([t for t in terms if t[0] != code.part.column], target, sample, within, code)
    sizes = np.abs(fit.errors)
    if target.shift:
        own = column.values[fit.rows].clip(0) + target.shift
        sizes = own * np.abs(np.expm1(-fit.errors.clip(-50)))
    return (
        np.log(sizes + robust.median(sizes) / 4 + column.profile.step / 4 + 1e-300).mean(),
        fit,
        code,
    )


def may_be_sharp(column: SampleColumn, others: list[SampleColumn]) -> bool:
    """A quick look: whether the ranks of the other numbers, or one key, explain most of its own."""
    own, rows = column.ranks, np.flatnonzero(column.values == column.values)
    total = own @ own
    if numbers := [other.ranks for other in others if other.profile.is_number]:
        data = np.array(numbers)
        shared, spread = data @ own, data @ data.T + np.eye(len(data))
        left = total - shared @ np.linalg.solve(spread, shared)
        if left * len(rows) <= _UNEXPLAINED * total * (len(rows) - len(data)):
            return True
    keys = (other.exact for other in others if other.keys)
    errors = (own[rows] - _held_out(key, rows, own[rows], 1e-9) for key in keys)
    return any(left @ left <= _UNEXPLAINED * total for left in errors)


def search(
    column: SampleColumn,
    others: list[SampleColumn],
    sample: np.ndarray,
    larger: Callable[[], np.ndarray],
) -> Estimate | None:
    """An estimate, if it says enough. The medians of codes come from the `larger` sample."""
    others = [other for other in others if len(other.exact.sizes) > 1]
    fits = {logs: _fit(column, others, sample, logs) for logs in {False, _shift(column, True) > 0}}
    in_logs = min(fits, key=lambda logs: fits[logs][0] + _LEAST_GAIN * logs)
    (_, fit, code), shift = fits[in_logs], _shift(column, in_logs)
    chosen: list[SampleColumn] = []
    rows = fit.rows
    for other in others:
        if any(term.column == other.place for term in fit.terms):
            complete = rows[other.values[rows] == other.values[rows]]
            if len(complete) >= max(_ROWS_A_TERM, len(fit.rows) // 4):
                chosen, rows = [*chosen, other], complete
    if not (chosen or code):
        return None
    terms = [term for other in chosen for term in _terms(other, in_logs, _PIECES[1])]
    fit = _regress(terms, Term(column.place, LINE, shift), sample, rows, code)
    data, own = evaluate(fit.terms, sample).take(rows, axis=1), scaled(column.values, shift)
    means = data.mean(axis=1)
    data -= means[:, None]
    level = robust.median(own[rows] - fit.weights @ data)
    trend, offsets = Trend(fit.terms, fit.weights, means, data @ data.T / len(rows), level), None
    if code:
        many = larger()
        offsets = _offsets(code, scaled(many[column.place], shift) - trend.of(many)[0], many)
    if not (fit.terms or offsets):
        return None

    centre, _, factor = (a.take(rows, mode="clip") for a in centres(trend, offsets, own, sample))
    rounding = max(column.profile.step / 12**0.5, SINGLE * np.ptp(column.ordered))
    fitted = len(rows) / max(len(rows) - 2 * len(fit.terms) - 2, 1)  # new rows have larger errors
    sizes = np.abs(own[rows] - centre) * fitted**0.5 / factor + 1e-12 * np.ptp(own[rows]) + 1e-300
    spreads = _spreads(centre, sizes)
    sizes /= piecewise(centre, *spreads)
    factors = _factors(sizes, rows, others)
    scale, freedom = _shape(sizes / factors.of(sample)[rows] if factors else sizes)
    spreads[1] *= scale
    found = Estimate(column.place, shift, trend, offsets, spreads, factors, rounding, freedom)
    known = sample.compress(own == own, axis=1) if np.isnan(own).any() else sample
    found = replace(found, marginal=_marginal(*found.distribution(known), freedom))
    gain = np.log(found.ratios(known) + STRAYS).sum()
    return found if gain > max(_LEAST_GAIN * len(rows), _CHANCE / 2) else None
