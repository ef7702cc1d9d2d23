"""A ranker kept as the rows that it is learnt from, which takes less room if they are few."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..cells.sheet import Sheet
from ..features import sampling
from ..features.feature import Feature, are_categories
from . import ranker
from .ranker import Cases, Ranker, Scores


@dataclass(frozen=True)
class KeptRows:
    features: list[Feature]
    values: np.ndarray
    cases: Cases | None
    groups: int  # of its table
    is_stacked: bool = False  # a `StackRanker` then gives its scores

    @cached_property
    def fitted(self) -> tuple[Ranker, Scores]:
        categorical = are_categories(self.features)
        order = sampling.order_of(self.values, categorical)
        return ranker.fit(Sheet({}, self.features, self.values, []), order, self.cases, self.groups)
