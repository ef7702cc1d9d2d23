"""A view of rows: their distance, in some columns, to the nearest row of a small sample, averaged
over many samples."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..cells.keys import hashed, numbered, sizes_of
from ..features.sampling import shuffle
from ..kernels import neighbours
from ..kernels.neighbours import CAP, TILE, VALUE
from ..kernels.simd import LANES

RESOLUTION = 0.02  # of a column's usual range: rows that are nearer than this are alike
BROAD_SIZE = 4  # tiles a round: samples of 16 rows, to which a group of a few per cent is remote
_SURE = 0.02  # the share of rows that go through every round
_READ = 100  # and at least so many: the top rows that people read, whose order must be steady
_NO_PARTS = np.empty((0, 0), np.float32)


def _filled(rows: np.ndarray) -> np.ndarray:
    """The values of staged rows, with each blank taken from another row."""
    values, blanks = rows[:, VALUE].copy(), rows[:, CAP] == 0
    for k in np.flatnonzero(blanks.any(axis=0) & ~blanks.all(axis=0)) if blanks.any() else ():
        gaps = np.flatnonzero(blanks[:, k])
        values[gaps, k] = np.resize(values[~blanks[:, k], k], len(gaps))
    return values


def _tiles(values: np.ndarray) -> np.ndarray:
    """They start at a cache line, so that no vector lies across two."""
    room = np.empty(values.size + LANES, np.float32)
    tiles = room[-room.ctypes.data // room.itemsize % LANES :][: values.size]
    tiles = tiles.reshape(-1, values.shape[1], TILE)
    tiles[:] = values.reshape(-1, TILE, values.shape[1]).transpose(0, 2, 1)
    return tiles


def all_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tiles and gains with each of some staged rows once. What fills the last tile is not near."""
    places = np.arange(-(-len(rows) // TILE) * TILE)
    gains = np.where(places < len(rows), 1, np.nan).astype(np.float32)
    return _tiles(_filled(rows)[places % len(rows)]), gains.reshape(-1, TILE)


def row_keys(rows: np.ndarray) -> np.ndarray:
    """Hashes of staged rows. With these weights, no two rows have the same sum by chance."""
    return hashed([np.einsum("ij,j->i", rows[:, VALUE], np.sin(np.arange(rows.shape[2]) + 1.0))])


def lowest(distances: np.ndarray, share: float) -> np.ndarray:
    place = int(share * (len(distances) - 1))
    return np.flatnonzero(distances <= np.partition(distances, place)[place])


@dataclass(frozen=True)
class Pool:
    """The staged rows that a view draws its references from, in its own columns."""

    rows: np.ndarray

    @cached_property
    def values(self) -> np.ndarray:
        return _filled(self.rows)

    @cached_property
    def by_caps(self) -> tuple[np.ndarray, int, np.ndarray]:
        """Its columns with a cap and then the others; how many have one; and its values, with the
        sum of the others."""
        is_free = self.rows[:, CAP].max(axis=0) == np.float32(neighbours.FAR)
        sums = np.zeros(len(self.rows), np.float32)
        for k in np.flatnonzero(is_free):
            sums += self.values[:, k]
        order = np.argsort(is_free, kind="stable").astype(np.uintp)
        return order, int((~is_free).sum()), np.column_stack([self.values, sums])

    @cached_property
    def selves(self) -> np.ndarray:
        """A row that equals one of them is taken to be it, unless two of them are equal."""
        numbers = numbered(row_keys(self.rows))[0]
        return ((sizes_of(numbers) == 1)[numbers] & (len(numbers) > 1)) * np.float32(neighbours.FAR)

    def view(self, places: np.ndarray, size: int, rounds: int = 1) -> View:
        """Of all its columns. Rows that are too few for all the rounds are used several times."""
        count = rounds * size * TILE
        again = places[shuffle(count)[len(places) :] % len(places)]
        references, gains = np.append(places[:count], again), np.ones(count, np.float32)
        columns, levels = np.arange(self.rows.shape[2]), np.full(rounds - 1, -1.0)
        return View(self, columns, references, gains, size, levels, is_sum=True)


@dataclass(frozen=True)
class View:
    """See `kernels.neighbours`."""

    pool: Pool
    columns: np.ndarray  # of the rows that it measures
    references: np.ndarray  # places in the pool
    gains: np.ndarray
    size: int
    levels: np.ndarray
    is_sum: bool

    @cached_property
    def _model(self) -> tuple[Any, Any, int, Any, Any, Any, int, Any, bool]:
        order, capped, values = self.pool.by_caps
        tiles = _tiles(values.take(self.references, axis=0))
        gains, selves = self.gains.reshape(-1, TILE), self.pool.selves[self.references]
        return (
            self.columns,
            order,
            capped,
            tiles,
            gains,
            selves,
            self.size,
            self.levels,
            self.is_sum,
        )

    @cached_property
    def _first_round(self) -> np.ndarray:
        own, width = self.references[: self.size * TILE], len(self.columns)
        found = np.zeros((len(own), -(-width // LANES) * LANES), np.float32)
        found[:, :width] = self.pool.values[own]
        return found

    def distances(self, rows: np.ndarray, screen: float = -1.0) -> np.ndarray:
        return neighbours.distances(rows, *self._model, screen, _NO_PARTS, _NO_PARTS)

    def with_parts(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Also what each column adds to each row's distance."""
        parts = np.empty((len(rows), self._first_round.shape[1]), np.float32)
        found = neighbours.distances(rows, *self._model, -1.0, self._first_round, parts)
        return found, parts[:, : len(self.columns)]

    def staged(self, distances: np.ndarray, share: float) -> View:
        """With levels that spare ordinary rows the later rounds, from `distances` like its own.

        Such a `share` of the rows go on to the second round, and half as many to each next one.
        """
        sure, halves = max(_SURE, min(_READ / len(distances), share)), np.arange(len(self.levels))
        places = (1 - np.maximum(share * 0.5**halves, sure)) * (len(distances) - 1)
        return replace(self, levels=np.sort(distances)[places.astype(int)].astype(float))
