"""From format 1 to the present schema. It reads only the stored JSON, and loses nothing.

Format 1 wraps each object as `{"record": name, "fields": ...}` or `{"map": ...}`, and an array
takes the next numbers of its part.
"""

from __future__ import annotations

import json
import math
from typing import Any

import numpy as np

from ..features import scaling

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


def _feature(old: dict) -> dict:
    kept = ("name", "column", "kind", "element", "blanks", "nanoseconds", "is_year")
    return {name: old[name] for name in kept} | {
        "notation": _NOTATIONS[old["spelling"]],
        "unit": "",
        "origin": 0,
        # Labels that differ only in letter case stay apart, as the stored clusters have them.
        "categories": [[label] for label in old["labels"]],
    }


def _mixtures(old: dict) -> list[dict]:
    found = []
    for layout, (typical, gain) in zip(old["layout"].astype(int), old["calibration"], strict=True):
        start, width, count, size, base = layout.tolist()
        shape = count, size, 2 * width + 1
        found.append(
            {
                "subspace": old["columns"][start : start + width].astype(int).tolist(),
                "components": old["parts"][base : base + math.prod(shape)].reshape(shape),
                "typical": typical,
                "gain": gain,
            }
        )
    return found


def _known_cases(old: dict) -> dict:
    ordinary, confirmed, cleared = _mixtures(old["views"])
    return {
        "ordinary": ordinary["components"],
        "confirmed": confirmed["components"],
        "cleared": cleared["components"],
        "confirmed_count": int(confirmed["typical"]),
        "softening": old["softening"],
        "usual_pull": old["usual_pull"],
    }


def _ranking(old: dict, scales: np.ndarray) -> dict:
    views = old["views"]
    return {
        "scales": scales,
        "sample": old["reference"][:, : old["reference_rows"]],
        "usual_range": old["usual_range"],
        "rarities": views["rarity"],
        "rarity_counts": np.diff(views["starts"]).astype(int).tolist(),
        "mixtures": _mixtures(views),
        "known_cases": old["steering"] and _known_cases(old["steering"]),
    }


def _group(old: dict) -> dict:
    return {name: old[name] for name in ("rows", "rows_sampled", "search", "min_dims")} | {
        "density": old["rule"],
        "scales": old["terms"],
        "clusters": [
            {"subspace": region["columns"].astype(int).tolist(), "dense_rows": region["cores"]}
            for region in old["regions"]
        ],
        "ranking": old["ranker"] and _ranking(old["ranker"], old["automatic"]),
    }


def _cells(old: dict) -> list[dict]:
    """Format 1 has no rules for cells, so they will be learnt from the rows that it keeps."""
    found, cells = [], sum(group["rows"] for group in old["models"]) * len(old["features"])
    for group in old["models"]:
        sample = group["ranker"]["reference"][:, : group["ranker"]["reference_rows"]]
        kept = {"kept": scaling.undo(sample, group["automatic"]), "is_sample": True}
        kept["outside"] = np.empty((3, 0))
        found.append(kept | {"table_cells": cells, "texts": [], "blank_words": []})
    return found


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
        "features": [_feature(feature) for feature in old["features"]],
        "treatments": [treatment | {"stray_cells": 0} for treatment in old["treatments"]],
        "groups": [
            {"partition": key, "peer_group": peer, "coverage": share, "learnt": _group(group)}
            for key, peer, share, group in groups
        ],
        "percentiles": old["score_levels"],
        "peers": old["peers"] and _peers(old["peers"]),
        "cells": _cells(old) if old["models"][0]["ranker"] else None,
    }


def migrate(parts: list[tuple[str, np.ndarray]]) -> dict:
    return _model(_unwrapped(parts, 0))
