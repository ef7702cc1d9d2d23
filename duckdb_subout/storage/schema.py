"""A model as the plain document that docs/model-format.md describes, and back.

Every key is spelt out here, so renaming a class or field changes nothing that is stored.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..clustering.clusters import Density
from ..clustering.model import ClusterModel
from ..clustering.regions import Region
from ..features import sampling
from ..features.columns import CATEGORY
from ..features.feature import Feature
from ..features.selection import Treatment
from ..options import OPTIONS
from ..pipeline.model import GroupModel, Model, Peers
from ..ranking.known_cases import KnownCases
from ..ranking.mixtures import Mixtures
from ..ranking.ranker import Ranker
from . import cells
from .arrays import place, require, shaped

_CASES = ("ordinary", "confirmed", "cleared")


@dataclass(frozen=True)
class Part:
    """A piece of the document that is stored in a row of its own."""

    document: dict


def _subspace(columns: list[int], width: int) -> tuple[int, ...]:
    require(0 < len(columns) <= width)
    return tuple(place(j, width) for j in columns)


def _write_feature(feature: Feature) -> dict:
    return {
        "name": feature.name,
        "column": feature.column,
        "kind": feature.kind,
        "element": feature.element,
        "notation": feature.notation,
        "unit": feature.unit,
        "origin": feature.origin,
        "categories": feature.categories,
        "blanks": feature.blanks,
        "nanoseconds": feature.nanoseconds,
        "is_year": feature.is_year,
    }


def _read_feature(stored: dict) -> Feature:
    return Feature(
        name=stored["name"],
        column=stored["column"],
        kind=stored["kind"],
        element=stored["element"],
        notation=stored["notation"],
        unit=stored["unit"],
        origin=stored["origin"],
        categories=stored["categories"],
        blanks=stored["blanks"],
        nanoseconds=stored["nanoseconds"],
        is_year=stored["is_year"],
    )


def _write_known_cases(cases: KnownCases) -> dict:
    return dict(zip(_CASES, (parts for _, parts in cases.mixtures.members()), strict=True)) | {
        "confirmed_count": int(cases.mixtures.calibration[1, 0]),
        "softening": cases.softening,
        "usual_pull": cases.usual_pull,
    }


def _read_mixtures(members: list[tuple], rarities: np.ndarray, starts: np.ndarray) -> Mixtures:
    checked = []
    for columns, parts in members:
        parts = shaped(parts, None, None, 2 * len(columns) + 1, kind=np.float32)
        require(parts.size and parts.shape[1] % 4 == 0)
        checked.append((_subspace(columns, len(starts) - 1), parts))
    return Mixtures.of(checked, rarities, starts)


def _read_known_cases(stored: dict, base: Mixtures) -> KnownCases:
    everything = list(range(len(base.starts) - 1))
    mixtures = _read_mixtures(
        [(everything, stored[name]) for name in _CASES], base.rarity, base.starts
    )
    mixtures.calibration[1, 0] = stored["confirmed_count"]
    return KnownCases(mixtures, stored["softening"], stored["usual_pull"])


def _write_ranking(ranker: Ranker) -> dict:
    mixtures = ranker.mixtures
    return {
        "scales": ranker.scales,
        "sample": ranker.reference[:, : ranker.reference_rows],
        "usual_range": ranker.usual_range,
        "rarities": mixtures.rarity,
        "rarity_counts": np.diff(mixtures.starts).tolist(),
        "mixtures": [
            {"subspace": subspace, "components": parts, "typical": typical, "gain": gain}
            for (subspace, parts), (typical, gain) in zip(
                mixtures.members(), mixtures.calibration.tolist(), strict=True
            )
        ],
        "known_cases": ranker.known_cases and _write_known_cases(ranker.known_cases),
    }


def _read_ranking(stored: dict, width: int) -> Ranker:
    counts = shaped(np.array(stored["rarity_counts"]), width, kind=np.int64)
    require(counts.min() >= 0)
    rarities = shaped(stored["rarities"], counts.sum(), kind=np.float32)
    members = [(own["subspace"], own["components"]) for own in stored["mixtures"]]
    mixtures = _read_mixtures(members, rarities, np.append(0, counts.cumsum()))
    mixtures.calibration[:] = [(own["typical"], own["gain"]) for own in stored["mixtures"]]
    sample = shaped(stored["sample"], width, None)
    return Ranker(
        scales=shaped(stored["scales"], width, 5),
        mixtures=mixtures,
        known_cases=stored["known_cases"] and _read_known_cases(stored["known_cases"], mixtures),
        reference=sampling.padded(sample),
        reference_rows=sample.shape[1],
        usual_range=shaped(stored["usual_range"], 3, width),
    )


def _write_group(group: GroupModel) -> dict:
    clusters, rule = group.clusters, group.clusters.rule
    return {
        "rows": group.rows,
        "rows_sampled": clusters.rows_sampled,
        "search": clusters.search,
        "min_dims": clusters.min_dims,
        "density": rule and {"eps": rule.eps, "min_pts": rule.min_pts, "min_size": rule.min_size},
        "scales": clusters.scales,
        "clusters": [
            {"subspace": region.columns.tolist(), "dense_rows": region.cores}
            for region in clusters.regions
        ],
        "ranking": group.ranker and _write_ranking(group.ranker),
    }


def _read_group(stored: dict, categorical: np.ndarray) -> GroupModel:
    width, density, regions = len(categorical), stored["density"], []
    for cluster in stored["clusters"]:
        columns = np.array(_subspace(cluster["subspace"], width))
        cores = shaped(cluster["dense_rows"], None, len(columns))
        require(cores.size and np.isfinite(cores).all() and 0 < density["eps"] < np.inf)
        regions.append(Region(columns, cores, categorical, float(density["eps"])))
    clusters = ClusterModel(
        rows_sampled=stored["rows_sampled"],
        search=stored["search"],
        rule=density and Density(density["eps"], density["min_pts"], density["min_size"]),
        min_dims=stored["min_dims"],
        scales=shaped(stored["scales"], width, 5),
        regions=regions,
    )
    ranker = stored["ranking"] and _read_ranking(stored["ranking"], width)
    return GroupModel(stored["rows"], clusters, ranker)


def _write_peers(peers: Peers) -> dict:
    return {
        "meta": write(peers.meta),
        "meta_id": peers.id,
        "data_key": peers.data_key,
        "descriptions": peers.descriptions,
        "sizes": peers.sizes,
    }


def _read_peers(stored: dict) -> Peers:
    links = stored["meta_id"], stored["data_key"]
    return Peers(read(stored["meta"]), *links, stored["descriptions"], stored["sizes"])


def write(model: Model) -> dict:
    groups = zip(model.keys, model.coverage, model.groups, strict=True)
    return {
        "options": model.options,
        "features": [_write_feature(feature) for feature in model.features],
        "treatments": [
            {"name": t.name, "treatment": t.treatment, "why": t.why, "stray_cells": t.stray_cells}
            for t in model.treatments
        ],
        "groups": [
            {
                "partition": key,
                "peer_group": peer,
                "coverage": share,
                "learnt": Part(_write_group(group)),
            }
            for (key, peer), share, group in groups
        ],
        "percentiles": model.percentiles,
        "peers": model.peers and _write_peers(model.peers),
        "cells": [Part(cells.write(own)) for own in model.cells] if model.cells else None,
    }


def read(stored: dict) -> Model:
    features, groups = [_read_feature(feature) for feature in stored["features"]], stored["groups"]
    categorical = np.array([feature.kind == CATEGORY for feature in features])
    return Model(
        options={option.name: stored["options"].get(option.name) for option in OPTIONS},
        features=features,
        treatments=[
            Treatment(t["name"], t["treatment"], t["why"], t["stray_cells"])
            for t in stored["treatments"]
        ],
        keys=[(tuple(group["partition"]), group["peer_group"]) for group in groups],
        groups=[_read_group(group["learnt"], categorical) for group in groups],
        peers=stored["peers"] and _read_peers(stored["peers"]),
        coverage=[group["coverage"] for group in groups],
        percentiles=shaped(stored["percentiles"], 2, None),
        cells=stored["cells"]
        and [cells.read(own, features) for own, _ in zip(stored["cells"], groups, strict=True)],
    )
