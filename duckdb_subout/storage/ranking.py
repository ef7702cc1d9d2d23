"""A group's ranking, and the counts that its reasons state, as a plain document and back."""

import numpy as np

from ..cells.model import CellModel
from ..explanation.grids import BINS, Axis, Grid, Grids
from ..features.feature import Feature
from ..kernels.neighbours import TILE
from ..ranking import extremes
from ..ranking.chances import Tails
from ..ranking.company import Clumps, Segments
from ..ranking.contradictions import Contradictions
from ..ranking.extremes import Extremes
from ..ranking.followers import Followers
from ..ranking.isolation import Isolation
from ..ranking.kept import KeptRows
from ..ranking.known_cases import KnownCases
from ..ranking.ranker import CAUSES, Cases, Ranker
from ..ranking.space import Space
from ..ranking.subspaces import Subspace, pool_of
from ..ranking.views import Pool, View
from . import cells
from .arrays import place, places, require, rows_of, shaped


def _staged(stored: np.ndarray, width: int) -> np.ndarray:
    return shaped(stored, None, 2, width, kind=np.float32)


def _write_space(space: Space) -> dict:
    return {
        "features": space.features.tolist(),
        "scales": space.scales,
        "midnights": space.midnights,
        "limits": space.limits,
        "rarities": space.rarity,
        "is_common": space.is_common,
        "rarity_counts": np.diff(space.starts).tolist(),
    }


def _read_space(stored: dict, width: int) -> Space:
    size = len(features := places(stored["features"], width))
    counts = shaped(places(stored["rarity_counts"], 1 << 62), size, kind=np.int64)
    return Space(
        features,
        shaped(stored["scales"], size, 5),
        shaped(stored["midnights"], size),
        shaped(stored["limits"], size),
        shaped(stored["rarities"], counts.sum()),
        np.append(0, counts.cumsum()),
        shaped(stored["is_common"], counts.sum(), kind=bool),
    )


def _write_view(view: View, tail: Tails) -> dict:
    return {
        "columns": view.columns.tolist(),
        "references": view.references,
        "gains": view.gains,
        "round_tiles": view.size,
        "levels": view.levels,
        "tail": np.array(tail),
    }


def _read_view(stored: dict, sample: np.ndarray, is_broad: bool) -> tuple[View, Tails]:
    size, levels = place(stored["round_tiles"], 1 << 16), shaped(stored["levels"], None)
    columns = places(stored["columns"], sample.shape[2])
    pool = Pool(sample) if is_broad else pool_of(sample, columns)
    references = places(stored["references"], len(pool.rows))
    require(
        len(references) == (len(levels) + 1) * size * TILE and len(columns) == pool.rows.shape[2]
    )
    gains = shaped(stored["gains"], len(references), kind=np.float32)
    view = View(pool, columns, references, gains, size, levels, is_sum=is_broad)
    return view, Tails(*shaped(stored["tail"], 4))


def _read_isolation(stored: dict, sample: np.ndarray) -> Isolation:
    view, tail = _read_view(stored, sample, True)
    usual = shaped(stored["usual_parts"], sample.shape[2], kind=np.float32)
    return Isolation(view, usual, shaped(stored["knots"], 2, None), tail)


def _read_extremes(stored: dict, width: int) -> Extremes:
    features = np.array([place(j, width) for j in stored["features"]], np.int64)
    held = shaped(stored["placeholders"], None, 4)
    require(np.isin(held[:, 0], features).all())
    return Extremes(
        features,
        shaped(stored["units"], len(features)),
        Tails(*shaped(stored["tails"], 4, 2 * len(features))),
        held,
    )


def _read_contradictions(
    stored: dict, features: list[Feature], rows: int, followers: Followers
) -> Contradictions:
    rules = cells.read(stored["rules"], features)
    require(isinstance(rules, CellModel))
    assert isinstance(rules, CellModel)
    errors = Tails(*shaped(stored["tails"], 4, 2 * len(features)))
    return Contradictions(
        rules,
        float(stored["trust"]),
        errors,
        shaped(stored["misses"], 2, None),
        float(stored["weight"]),
        rows,
        followers,
    )


def _read_segments(stored: dict, width: int) -> Segments:
    codes, usual = places(stored["codes"], 1 << 31), stored["usual"]
    return Segments(
        CAUSES.index(stored["evidence"]),
        place(stored["feature"], width),
        np.nan if usual is None else float(usual),
        codes,
        shaped(stored["scores"], 3, len(codes)),
    )


def write_known_cases(known: KnownCases) -> dict:
    return {
        "ordinary": known.normal,
        "confirmed": known.confirmed,
        "cleared": known.cleared,
        "weights": known.weights,
        "softening": known.softening,
        "usual_pull": known.usual_pull,
    }


def read_known_cases(stored: dict, width: int) -> KnownCases:
    rows = [_staged(stored[kind], width) for kind in ("ordinary", "confirmed", "cleared")]
    require(len(rows[0]))
    weights = shaped(stored["weights"], width, kind=np.float32)
    return KnownCases(*rows, weights, float(stored["softening"]), float(stored["usual_pull"]))  # type: ignore[call-arg, arg-type]


def _write_grid(grid: Grid) -> dict:
    filled = np.flatnonzero(grid.counts)
    axes = [{"feature": axis.feature, "edges": axis.edges} for axis in grid.axes]
    return {"axes": axes, "counts": np.array([filled, grid.counts.ravel()[filled]])}


def _read_grid(stored: dict, width: int) -> Grid:
    axes = [
        Axis(place(own["feature"], width), shaped(own["edges"], None)) for own in stored["axes"]
    ]
    require(len(axes) == 1 or all(len(axis.edges) < BINS[len(axes) - 1] for axis in axes))
    counts = np.zeros([len(axis.edges) + 2 for axis in axes], np.int64)
    filled, rows = shaped(stored["counts"], 2, None, kind=np.int64)
    counts.ravel()[filled] = rows
    return Grid(axes, counts)


def write(ranker: Ranker | KeptRows, grids: Grids | None) -> dict:
    if isinstance(ranker, KeptRows):
        cases = ranker.cases and {"confirmed": ranker.cases[0], "cleared": ranker.cases[1]}
        return {
            "kept": ranker.values,
            "cases": cases,
            "table_groups": ranker.groups,
            "is_stacked": ranker.is_stacked,
        }
    assert grids is not None
    isolation, far_out, doubts = ranker.isolation, ranker.extremes, ranker.contradictions
    clumps, known = ranker.clumps, ranker.known_cases
    return {
        "sample": ranker.sample,
        "space": _write_space(ranker.space),
        "isolation": _write_view(isolation.view, isolation.tail)
        | {"usual_parts": isolation.usual, "knots": isolation.knots},
        "extremes": {
            "features": far_out.features.tolist(),
            "units": far_out.units,
            "tails": np.array(far_out.tails),
            "placeholders": far_out.placeholders,
        },
        "subspaces": [
            _write_view(own.view, own.tail) | {"trust": own.trust} for own in ranker.subspaces
        ],
        "contradictions": doubts
        and {
            "rules": cells.write(doubts.rules),
            "trust": doubts.trust,
            "misses": doubts.misses,
            "weight": doubts.weight,
            "tails": np.array(doubts.errors),
        },
        "named_groups": [
            {
                "evidence": CAUSES[own.cause],
                "feature": own.feature,
                "usual": own.usual if own.usual == own.usual else None,
                "codes": own.codes,
                "scores": own.numbers,
            }
            for own in ranker.segments
        ],
        "clumps": clumps and {"witnesses": clumps.witnesses, "weight": clumps.weight},
        "known_cases": known and write_known_cases(known),
        "grids": [_write_grid(grids.counted[key]) for key in sorted(grids.counted)],
    }


def read(stored: dict, features: list[Feature], rows: int) -> tuple[Ranker | KeptRows, Grids]:
    """Of a group with so many rows."""
    width = len(features)
    if "kept" in stored:
        values, cases = rows_of(stored["kept"], features), stored["cases"]
        require(values.size)
        cases = cases and Cases(
            rows_of(cases["confirmed"], features), rows_of(cases["cleared"], features)
        )
        kept = KeptRows(
            features, values, cases, int(stored["table_groups"]), bool(stored["is_stacked"])
        )
        return kept, Grids(features, values.shape[1], values, values)
    sample, space = rows_of(stored["sample"], features), _read_space(stored["space"], width)
    far_out, clumps = _read_extremes(stored["extremes"], width), stored["clumps"]
    points = space.points(plain := extremes.blanked(far_out.placeholders, sample))
    common = space.common(points)
    ranker = Ranker(
        sample,
        space,
        _read_isolation(stored["isolation"], space.rows(points)),
        far_out,
        [
            Subspace(*_read_view(own, common, False), float(own["trust"]))
            for own in stored["subspaces"]
        ],
        stored["contradictions"]
        and _read_contradictions(stored["contradictions"], features, rows, Followers(space, plain)),
        [_read_segments(own, width) for own in stored["named_groups"]],
        clumps
        and Clumps(
            _staged(clumps["witnesses"], len(space.features)), float(clumps["weight"]), rows
        ),
        stored["known_cases"] and read_known_cases(stored["known_cases"], len(space.features)),
    )
    grids = [_read_grid(own, width) for own in stored["grids"]]
    counted = {tuple(axis.feature for axis in grid.axes): grid for grid in grids}
    return ranker, Grids(
        features, rows, sample, sample if sample.shape[1] == rows else None, counted
    )
