"""Columns that look as they did, and no longer go with the rest of their row."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells.fitting import Kept
from ..cells.model import CellModel
from ..cells.profiles import without_placeholders
from ..explanation.cells import listed
from ..runtime import tasks
from .baseline import Baseline, Mix
from .changes import Change
from .shares import SMALL, Shares, Sizes, percent
from .tally import Tally

_GROUPS = 32  # the load's largest, whose rules are tried; some must be learnt first
# A value is at odds with its row if that makes it 3 times less likely, or 50 times. Rules suit the
# rows that they were learnt from better than others, most of all at the milder level, so more must
# change than elsewhere.
_LEVELS, _LEAST = np.log([[3], [50]]), np.array([[3 * SMALL], [1.5 * SMALL]])
_CANDIDATES = 12
_ALIKE = 0.1  # of the damage, by which the parts that two columns explain may differ
_NAMED = 3


@dataclass(frozen=True)
class _Rows:
    """Of one group, in the load and then in the baseline."""

    rules: CellModel
    values: np.ndarray
    weights: np.ndarray  # [row, load or baseline]

    @np.errstate(all="ignore")
    def at_odds(self, features: list[int], blank: list[int]) -> np.ndarray:
        """By level and feature: the weight of such rows, in the load and in the baseline."""
        values = without_placeholders(self.rules.profiles, self.values).copy()
        values[blank] = np.nan
        evidence = self.rules.evidence(features, values, np.zeros(values.shape, np.float32))
        return (evidence > _LEVELS[:, :, None]) @ self.weights


@dataclass(frozen=True)
class Relations:
    baseline: Baseline
    mix: Mix
    tally: Tally
    sizes: Sizes

    @cached_property
    def _groups(self) -> list[int]:
        largest = np.argsort(-self.tally.rows, kind="stable")[:_GROUPS]
        return largest[self.tally.rows[largest] > 0].tolist()

    @cached_property
    def _parts(self) -> list[_Rows]:
        model, sample, mix = self.baseline.model, self.tally.sample, self.mix
        rows = self.tally.rows[self._groups].sum()

        def of(group: int) -> _Rows:
            assert model.cells is not None
            rules = model.cells[group]
            new, old = sample.values[-1] == group, mix.groups == group
            weights = np.zeros((new.sum() + old.sum(), 2))
            weights[: new.sum(), 0] = sample.counts[new] / sample.fraction / rows
            weights[new.sum() :, 1] = self.tally.rows[group] / old.sum() / rows
            values = np.hstack([sample.values[:-1, new], mix.values[:, old]])
            rules = rules.learnt(model.features) if isinstance(rules, Kept) else rules
            return _Rows(rules, values, weights)

        return tasks.each(of, self._groups)

    @cached_property
    def _sizes(self) -> Sizes:
        share = self.tally.rows[self._groups].sum() / self.tally.rows.sum()
        weights = np.concatenate([part.weights[:, 1] for part in self._parts])
        load = self.sizes.load * share * self.tally.sample.fraction
        return self.sizes._replace(load=load, baseline=1 / np.square(weights).sum())

    def _shares(self, features: list[int], kept: list[int]) -> Shares:
        """By level and feature, with only the `kept` features to go by."""
        blank = [j for j in range(len(self.mix.values)) if j not in kept]
        found = sum(tasks.each(lambda part: part.at_odds(features, blank), self._parts))
        return Shares.of(found[..., 0], found[..., 1], self._sizes)  # type: ignore[index]

    def _damage(self, features: list[int], kept: list[int]) -> np.ndarray:
        shares = self._shares(features, kept)
        return (shares.effect * shares.risen(len(_LEVELS), _LEAST)).max(axis=0)  # type: ignore[arg-type]

    def _given(self, j: int) -> list[int]:
        """The columns that the rules go by in judging feature j."""
        models = (part.rules for part in self._parts)
        found = (k for own in models for k in own.order if j in own.dependents[k])
        return list(dict.fromkeys(found))

    def _suspects(self, broken: list[int], damage: np.ndarray, kept: list[int]) -> list[int]:
        """Those without which the least damage is left. Several, if nothing tells them apart."""
        worst = broken[int(damage.argmax())]
        tried = [worst, *(j for j in self._given(worst) if j in kept)][:_CANDIDATES]
        left = [self._damage(broken, [k for k in kept if k != j]).sum() for j in tried]
        most = min(left) + _ALIKE * damage.sum()
        found = [j for j, own in zip(tried, left, strict=True) if own <= most]
        return [j for j in found if j in broken] or found

    def _reason(
        self, j: int, broken: list[int], shares: Shares, kept: list[int], rivals: list[int]
    ) -> Change:
        names = [feature.name for feature in self.baseline.model.features]
        own = broken.index(j) if j in broken else int(shares.effect.max(axis=0).argmax())
        level = int(shares.effect[:, own].argmax())
        mates = [k for k in self._given(j) if k in kept] if j in broken else [broken[own]]
        mates = sorted(mates, key=lambda k: (k not in rivals, k not in broken))[:_NAMED]
        load, fitted = (percent(float(part[level, own])) for part in shares[:2])  # type: ignore[index]
        words = f"{names[j]} no longer goes with {listed([names[k] for k in mates])}"
        words += f": they are at odds in about {load} of the rows, against {fitted} in the baseline"
        others = [names[k] for k in rivals if k != j]
        return Change(
            "broken relation",
            words + f"; the fault may be in {listed(others, 'or')}" * bool(others),
        )

    def changes(self, kept: list[int]) -> dict[int, Change]:
        """Among the `kept` features, which have not changed by themselves."""
        found: dict[int, Change] = {}
        while len(kept) > 1 and (damage := self._damage(kept, kept)).any():
            broken = [j for j, own in zip(kept, damage, strict=True) if own]
            suspects = self._suspects(broken, damage[damage > 0], kept)
            shares = self._shares(broken, kept)
            found |= {j: self._reason(j, broken, shares, kept, suspects) for j in suspects}
            kept = [j for j in kept if j not in suspects]
        return found
