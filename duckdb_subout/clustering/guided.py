"""Guided search: choosing the subspaces worth a visit, and the parameters to visit them with.

A table is read in one of two ways. If it consists of compact groups that each stand apart in some
of the columns, perhaps amid pure noise, those subspaces are searched. Otherwise its columns vary
together, and the one subspace of all that do is searched. The reading does not depend on the
parameters that the user gave, so passing back the chosen ones repeats a run.
"""

from __future__ import annotations

import numpy as np

from . import compact_groups, shared_subspace
from .clusters import Cluster, Density, Settings, Space, clusters_in, without_redundant


def search(
    space: Space, usual: Space, scores: np.ndarray, settings: Settings
) -> tuple[list[Cluster], Density]:
    """Clusters of a sample, given in the run's scale and as `usual` in the automatic one.

    `scores` is the dependence of its columns. Counts in `settings` refer to the sample.
    """
    groups = compact_groups.find(usual, settings)
    if not groups:
        subspace, structured = shared_subspace.subspace_of(usual, scores, settings)
        rule = shared_subspace.rule_for(space, subspace, structured, settings)
        return clusters_in(space, subspace, rule), rule
    chosen = compact_groups.rule_for(space, groups)
    rule = Density(
        settings.eps or float(f"{chosen.eps:.3g}"),
        settings.min_pts or chosen.min_pts,
        settings.min_size or chosen.min_size,
    )
    found = [cluster for cluster, _ in compact_groups.clusters_at(space, groups, rule)]
    if not settings.keep_redundant:
        found = without_redundant(found, space.weights, settings.redundancy)
    return found, rule
