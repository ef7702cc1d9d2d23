"""A model as the plain document that docs/model-format.md describes, and back.

Every key is spelt out here, so renaming a class or field changes nothing that is stored.
"""

from dataclasses import dataclass

import numpy as np

from ..clustering.clusters import Density
from ..clustering.model import ClusterModel
from ..clustering.regions import Region
from ..features.feature import Feature, are_categories
from ..features.selection import Treatment, searched
from ..history.model import History
from ..options import OPTIONS
from ..pipeline.model import GroupModel, Model, Peers
from . import cells, history, ranking
from .arrays import places, require, shaped


@dataclass(frozen=True)
class Part:
    """A piece of the document that is stored in a row of its own."""

    document: dict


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
        "is_context": feature.is_context,
        "is_searched": feature.is_searched,
        "derived": feature.part,
        "repeats": list(feature.repeats.items()),
        "span": feature.span,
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
        is_context=stored["is_context"],
        is_searched=stored["is_searched"],
        part=stored["derived"],
        repeats=dict(stored["repeats"]),
        span=stored["span"] and (float(stored["span"][0]), float(stored["span"][1])),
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
        "midnights": clusters.midnights,
        "has_own_radii": clusters.has_own_radii,
        "clusters": [
            {"subspace": region.columns.tolist(), "radius": region.eps, "dense_rows": region.cores}
            for region in clusters.regions
        ],
        "ranking": group.ranking and ranking.write(group.ranking, group.grids),
    }


def _read_group(stored: dict, features: list[Feature]) -> GroupModel:
    categorical = are_categories(searched(features))
    width, density, regions = len(categorical), stored["density"], []
    for cluster in stored["clusters"]:
        columns = places(cluster["subspace"], width)
        cores = shaped(cluster["dense_rows"], None, len(columns))
        require(cores.size and np.isfinite(cores).all() and 0 < cluster["radius"] < np.inf)
        regions.append(Region(columns, cores, categorical, float(cluster["radius"])))
    clusters = ClusterModel(
        rows_sampled=stored["rows_sampled"],
        search=stored["search"],
        rule=density and Density(density["eps"], density["min_pts"], density["min_size"]),
        min_dims=stored["min_dims"],
        scales=shaped(stored["scales"], width, 5),
        midnights=shaped(stored["midnights"], width),
        regions=regions,
        has_own_radii=stored["has_own_radii"],
    )
    ranked = ranking.read(stored["ranking"], features, stored["rows"]) if stored["ranking"] else ()
    return GroupModel(stored["rows"], clusters, *ranked)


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


def _write_history(own: History) -> dict:
    return {"time": own.time and _write_feature(own.time)} | history.write(own)


def _read_history(stored: dict, groups: int) -> History:
    return history.read(stored, stored["time"] and _read_feature(stored["time"]), groups)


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
        "threshold": model.threshold,
        "percentiles": model.percentiles,
        "peers": model.peers and _write_peers(model.peers),
        "cells": [Part(cells.write(own)) for own in model.cells] if model.cells else None,
        "history": model.history and Part(_write_history(model.history)),
    }


def read(stored: dict) -> Model:
    features, groups = [_read_feature(feature) for feature in stored["features"]], stored["groups"]
    threshold, percentiles = stored["threshold"], stored["percentiles"]
    model = Model(
        options={option.name: stored["options"].get(option.name) for option in OPTIONS},
        features=features,
        treatments=[
            Treatment(t["name"], t["treatment"], t["why"], t["stray_cells"])
            for t in stored["treatments"]
        ],
        keys=[(tuple(group["partition"]), group["peer_group"]) for group in groups],
        groups=[_read_group(group["learnt"], features) for group in groups],
        peers=stored["peers"] and _read_peers(stored["peers"]),
        coverage=[group["coverage"] for group in groups],
        threshold=None if threshold is None else float(threshold),
        percentiles=np.empty((2, 0)) if percentiles is None else shaped(percentiles, 2, None),
        cells=stored["cells"]
        and [cells.read(own, features) for own, _ in zip(stored["cells"], groups, strict=True)],
        history=stored["history"] and _read_history(stored["history"], len(groups)),
    )
    return model.recalibrated() if percentiles is None else model.with_batches()
