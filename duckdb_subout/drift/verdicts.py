"""The result of `drift`: a verdict on each feature, and the faults of the whole load."""

from typing import NamedTuple

import numpy as np

from ..runtime import tasks
from .baseline import Baseline, Mix
from .changes import Change, Comparison, newcomers, of_rows
from .relations import Relations
from .shares import Shares, Sizes, percent
from .sketch import Sketch
from .tally import Tally, row_hashes

_LOST = "constant", "blanks", "missing column"
_UNSEEN_TWINS = 10  # rows that may have a twin in the sample, though chance gave none one


class _Repeats(NamedTuple):
    genuine: float  # the share of the rows that are not copies made by the fault
    change: Change


def _entry(feature: str | None, change: Change | None) -> dict:
    found = {"feature": feature, "has_drifted": change is not None}
    return found | (change._asdict() if change else {})


def _usual_repeats(baseline: Baseline, mix: Mix, rows: np.ndarray) -> float:
    """The most that a sound load's share of repeated rows would be. It grows with the load."""
    _, kinds, copies = np.unique(
        row_hashes(baseline, mix.values, mix.groups), return_inverse=True, return_counts=True
    )
    others, sampled = copies[kinds] - 1, np.bincount(mix.groups)[mix.groups]
    rate = (rows[mix.groups] - 1) / np.maximum(sampled - 1, 1)
    # A lone pair also stands for the rows whose twins the sample missed, so it is not capped.
    twins = np.where(others > 1, np.minimum(others * rate, 1), others * rate)
    return min(float(mix.weights @ (twins + _UNSEEN_TWINS * rate / len(others))), 1.0)


def _repeats(sketch: Sketch, usual: float, what: str, sizes: Sizes) -> _Repeats | None:
    rows = int(sizes.load)
    share = sketch.repeated(rows)
    if not Shares.of(share, usual, sizes._replace(load=rows * sketch.fraction)).risen()[0]:
        return None
    count = of_rows(share * rows, rows)
    count = count if sketch.fraction == 1 else f"about {percent(share)} of {rows:,} rows"
    words = f"{count} repeat the {what} of another row"
    return _Repeats((1 - share) / (1 - usual), Change("repeated rows", words))


def _partitions(baseline: Baseline, tally: Tally) -> Change | None:
    """New ones come about as often as those that had a single row."""
    new, model = tally.strangers, baseline.model
    rows, lone = new.rows + int(tally.rows.sum()), sum(own.rows == 1 for own in model.groups)
    sizes = Sizes(rows, baseline.rows, len(baseline.judged))
    if new.rows < rows and not Shares.of(new.rows / rows, lone / baseline.rows, sizes).risen()[0]:
        return None
    words = f"{of_rows(new.rows, rows)} are in a partition that the baseline never has"
    return Change("new category", f"{words}: {newcomers(new, quote=False)}")


def _missing(name: str) -> Change:
    return Change("missing column", f"the load has no column {name}")


def _unjudged(baseline: Baseline, why: str) -> list[dict]:
    return [
        {"feature": own.name, "reason": f"not compared: {why}"} for own in baseline.judged.values()
    ]


def _features(baseline: Baseline, tally: Tally) -> list[dict]:
    mix, judged = baseline.mix(tally.rows), baseline.judged
    sizes = Sizes(float(tally.rows.sum()), mix.rows, len(judged))
    copies = _repeats(tally.keyed, 0, "key and values", sizes) if len(tally.keyed.hashes) else None
    repeats = copies or _repeats(
        tally.sample, _usual_repeats(baseline, mix, tally.rows), "values", sizes
    )
    if repeats and len(judged) > 1 and all(c.low >= c.high for c in tally.counts.values()):
        return [_entry(None, repeats.change), *_unjudged(baseline, "all rows are the same")]
    if repeats:  # copies tell nothing new of a column
        sizes = sizes._replace(load=sizes.load * repeats.genuine)

    def change_of(j: int) -> Change | None:
        if judged[j].column in tally.missing:
            return _missing(judged[j].column)
        return Comparison(baseline, mix, tally, sizes, j).change()

    changes = dict(zip(judged, tasks.each(change_of, list(judged), alone=True), strict=True))
    kept = [j for j in baseline.compared if changes[j] is None]
    changes |= Relations(baseline, mix, tally, sizes).changes(kept)
    # Rows become alike when a column is lost, and that is one fault.
    is_lost = any(own and own.kind in _LOST for own in changes.values())
    found = [_entry(None, repeats.change)] if repeats and (copies or not is_lost) else []
    return found + [_entry(judged[j].name, change) for j, change in changes.items()]


def verdicts(baseline: Baseline, tally: Tally | None) -> list[dict]:
    """A feature that no row can show anything of has no verdict."""
    by = baseline.model.options["partition_by"]
    if tally is None:
        found = [_entry(None, Change("no rows", "the load has no rows"))]
    else:
        found = [_entry(name, _missing(name)) for name in baseline.others if name in tally.missing]
        if by and not tally.missing & {*by}:
            found.append(_entry(", ".join(by), _partitions(baseline, tally)))
    if tally is not None and tally.rows.any():
        return found + _features(baseline, tally)
    return found + _unjudged(
        baseline, "no row is in a partition of the model" if tally else "there are no rows"
    )
