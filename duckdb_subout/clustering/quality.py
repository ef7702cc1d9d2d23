"""The quality measure of the paper's section 3."""

from collections.abc import Sequence

import numpy as np


def quality(clusters: Sequence[np.ndarray], labels: np.ndarray) -> float:
    """1 - entropy / log(classes), weighted by cluster size. Negative labels are missing."""
    classes, entropy, size = len(np.unique(labels[labels >= 0])), 0.0, 0
    for own in clusters:
        counts = np.unique(own[own >= 0], return_counts=True)[1]
        labelled = int(counts.sum())
        entropy -= (counts * np.log(counts / max(labelled, 1))).sum()
        size += labelled
    if size == 0 or classes == 1:
        return float(size > 0)
    return float(1 - entropy / size / np.log(classes))
