"""From format 1 to the present schema. It reads only the stored JSON.

Format 1 wraps each object as `{"record": name, "fields": ...}` or `{"map": ...}`, and an array
takes the next numbers of its part.
"""

import json
import math
from typing import Any

import numpy as np

from ..features import context, scaling
from ..features.feature import Feature

_DIGITS = 5
_CODE_GAP = 16  # between the codes of categories in a mixture
_NOTATIONS = {None: None, "1000.5": "point", "1,000.5": "point", "1.000,5": "comma"}


def _unwrapped(parts: list[tuple[str, np.ndarray]], number: int) -> Any:
    content, rest = parts[number]

    def unwrap(value: dict) -> Any:
        nonlocal rest
        if "array" in value:
            own, rest = np.split(rest, [math.prod(value["shape"])])
            return own.reshape(value["shape"])
        if "part" in value:
            return _unwrapped(parts, value["part"])
        return value.get("fields", value.get("map", value))

    return json.loads(content, object_hook=unwrap)


def _feature(old: dict, are_named: bool) -> dict:
    kept = ("name", "column", "kind", "element", "blanks", "nanoseconds", "is_year")
    # Labels that differ only in letter case stay apart, as the stored clusters have them.
    categories = [[label] for label in old["labels"]]
    feature = Feature(old["name"], old["column"], old["kind"], categories=categories)
    return {name: old[name] for name in kept} | {
        "notation": _NOTATIONS[old["spelling"]],
        "unit": "",
        "origin": 0,
        "categories": categories,
        "is_context": not are_named and context.is_identifier(feature),
        "is_searched": True,
        "derived": "",
        "repeats": [],
        "span": None,
    }


@np.errstate(all="ignore")
def _values(points: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """In the user's units, without the digits that FLOATs in the automatic scale made up."""
    values = scaling.undo(points, scales)
    reach = np.maximum(np.abs(values - scales[:, [scaling.CENTRE]]), scales[:, [scaling.UNIT]])
    digits = _DIGITS - np.ceil(np.log10(np.nan_to_num(reach, nan=1)))
    up, down = 10.0 ** np.maximum(digits, 0), 10.0 ** np.maximum(-digits, 0)
    return np.where(
        np.isinf(scales[:, [scaling.KNEE]]), values, np.round(values * up / down) * down / up
    )


def _sample(group: dict) -> np.ndarray:
    ranker = group["ranker"]
    return _values(ranker["reference"][:, : ranker["reference_rows"]], group["automatic"])


def _cases(group: dict) -> dict:
    """They were the centres of the second and third mixture, each of which stood alone."""
    views, scales, found = group["ranker"]["steering"]["views"], group["automatic"], []
    for _, width, mixtures, size, base in views["layout"][1:].astype(int).tolist():
        parts = views["parts"][base:][: size * (2 * width + 1) * (mixtures == 1)]
        points = np.unique(parts.reshape(-1, 2 * width + 1)[:, :width], axis=0).T
        points[np.diff(views["starts"]) > 0] /= _CODE_GAP
        found.append(_values(points, scales))
    return {"confirmed": found[0], "cleared": found[1]}


def _group(old: dict, groups: int) -> dict:
    """The ranking will be learnt again, from the rows and the known cases that it keeps."""
    is_ranked = old["ranker"] and old["rule"]
    return {name: old[name] for name in ("rows", "rows_sampled", "search", "min_dims")} | {
        "density": old["rule"],
        "scales": old["terms"],
        "midnights": np.full(len(old["terms"]), np.nan),
        "has_own_radii": False,
        "clusters": [
            {
                "subspace": region["columns"].astype(int).tolist(),
                "radius": old["rule"]["eps"],
                "dense_rows": region["cores"],
            }
            for region in old["regions"]
        ],
        "ranking": is_ranked
        and {
            "kept": _sample(old),
            "cases": old["ranker"]["steering"] and _cases(old),
            "table_groups": groups,
            "is_stacked": False,
        },
    }


def _cells(old: dict) -> list[dict]:
    """Format 1 has no rules for cells, so they will be learnt from the rows that it keeps."""
    cells = sum(group["rows"] for group in old["models"]) * len(old["features"])
    rest = {"is_sample": True, "outside": np.empty((3, 0)), "texts": [], "blank_words": []}
    return [{"kept": _sample(group), "table_cells": cells} | rest for group in old["models"]]


def _peers(old: dict) -> dict:
    return {
        "meta": _model(old["baseline"]),
        "meta_id": old["id"],
        "data_key": old["data_key"],
        "descriptions": old["descriptions"],
        "sizes": old["sizes"],
    }


def _model(old: dict) -> dict:
    coverage = old["coverage"] or [None] * len(old["models"])
    groups = zip(old["partitions"], old["peer_groups"], coverage, old["models"], strict=True)
    return {
        "options": old["options"],
        "features": [
            _feature(feature, bool(old["options"]["features"])) for feature in old["features"]
        ],
        "treatments": [treatment | {"stray_cells": 0} for treatment in old["treatments"]],
        "groups": [
            {
                "partition": key,
                "peer_group": peer,
                "coverage": share,
                "learnt": _group(group, len(coverage)),
            }
            for key, peer, share, group in groups
        ],
        "threshold": None,
        "history": None,
        "percentiles": None,
        "peers": old["peers"] and _peers(old["peers"]),
        "cells": _cells(old) if old["models"][0]["ranker"] else None,
    }


def migrate(parts: list[tuple[str, np.ndarray]]) -> dict:
    return _model(_unwrapped(parts, 0))
