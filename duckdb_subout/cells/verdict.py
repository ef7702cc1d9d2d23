"""How much evidence makes a cell suspect.

A cell's evidence is the logarithm of how much likelier its value is as an error than as part of
its row. Under a true model that ratio has the mean 1, so by Markov's inequality at most one sound
cell in x reaches log x, whatever the distribution.
"""

import numpy as np

LEAST = float(np.log(1000))  # so that under one sound cell in a thousand can be suspect
# Markov's bound is met only if every sound cell has no evidence or just enough. They spread out.
SLACK = 5


def sure(cells: int) -> float:
    """The evidence of a lone fault that leaves no doubt, in a table with so many cells."""
    return max(float(np.log(max(cells, 1))), LEAST) + float(np.log(SLACK))


def repeated(lone: float, rows: np.ndarray | float) -> np.ndarray:
    """The same for a fault in several rows. It is still suspect, and makes way for rarer ones."""
    return np.maximum(lone - np.log(rows), LEAST + 1 / np.asarray(rows))


def threshold(evidence: np.ndarray, cells: int) -> float:
    """The least evidence of a suspect cell, which falls as more are found.

    This is Benjamini and Hochberg's procedure for such ratios (Wang and Ramdas's e-BH).
    """
    falling = np.sort(evidence[evidence >= LEAST])[::-1]
    needed = np.log(max(cells, 1) / SLACK / np.arange(1, len(falling) + 2))
    passed = np.flatnonzero(falling >= needed[:-1])
    return max(float(needed[passed[-1] if len(passed) else 0]), LEAST)
