"""The rules for a group's cells as the plain document that docs/model-format.md describes."""

import numpy as np

from ..cells import patterns
from ..cells.estimates import BEND, FREEDOMS, IS, LINE, ByKey, Estimate, Term, Trend
from ..cells.fitting import Kept
from ..cells.formulas import Formula
from ..cells.keys import KeyPart
from ..cells.lookups import Lookup
from ..cells.model import CellModel, Rule, Segment
from ..cells.profiles import QUANTILES, Profile
from ..cells.tails import Tails
from ..cells.texts import TextRules
from ..features.feature import Feature
from .arrays import place, require, rows_of, shaped


def _write_part(part: KeyPart) -> dict:
    return {"feature": part.column, "edges": part.edges}


def _read_part(stored: dict, width: int) -> KeyPart:
    return KeyPart(place(stored["feature"], width), tuple(map(float, stored["edges"])))


def _write_by_key(table: ByKey) -> dict:
    return {"by": _write_part(table.part), "keys": table.keys, "numbers": table.numbers}


def _read_by_key(stored: dict, width: int, *depth: int) -> ByKey:
    keys = shaped(stored["keys"], None)
    numbers = shaped(stored["numbers"], *depth, len(keys) + 1)
    return ByKey(_read_part(stored["by"], width), keys, numbers)


def _curve(stored: np.ndarray) -> np.ndarray:
    require(stored.size)
    return shaped(stored, 2, None)


def _write_rule(rule: Rule) -> dict:
    if isinstance(rule, Lookup):
        return {
            "key": [_write_part(part) for part in rule.key],
            "target": _write_part(rule.target),
            "strength": rule.strength,
            "is_dependency": rule.is_dependency,
            "leeway": rule.leeway,
            "rows": rule.rows,
            "keys": rule.keys,
            "key_counts": rule.groups,
            "pair_counts": rule.pairs,
        }
    trend = rule.trend
    return {
        "shift": rule.shift,
        "terms": [
            {"feature": term.column, "form": term.form, "shift": term.shift, "knot": term.knot}
            for term in trend.terms
        ],
        "weights": trend.weights,
        "means": trend.means,
        "covariance": trend.covariance,
        "level": trend.level,
        "offsets": rule.offsets and _write_by_key(rule.offsets),
        "spreads": rule.spreads,
        "factors": rule.factors and _write_by_key(rule.factors),
        "rounding": rule.rounding,
        "freedom": rule.freedom,
        "marginal": rule.marginal,
    }


def _read_rule(stored: dict, j: int, width: int) -> Rule:
    if "key" in stored:
        key = tuple(_read_part(part, width) for part in stored["key"])
        keys, pairs = shaped(stored["keys"], len(key), None), shaped(stored["pair_counts"], 4, None)
        require(key and ((pairs[0] >= 0) & (pairs[0] < keys.shape[1])).all())
        return Lookup(
            key=key,
            target=_read_part(stored["target"], width),
            strength=float(stored["strength"]),
            is_dependency=stored["is_dependency"],
            leeway=float(stored["leeway"]),
            rows=int(stored["rows"]),
            keys=keys,
            groups=shaped(stored["key_counts"], 3, keys.shape[1]),
            pairs=pairs,
        )
    terms = [
        Term(place(own["feature"], width), own["form"], float(own["shift"]), float(own["knot"]))
        for own in stored["terms"]
    ]
    require(all(term.form in (LINE, BEND, IS) for term in terms))
    require(stored["freedom"] in FREEDOMS)
    weights, means = (shaped(stored[name], len(terms)) for name in ("weights", "means"))
    covariance = shaped(stored["covariance"], len(terms), len(terms))
    return Estimate(
        column=j,
        shift=float(stored["shift"]),
        trend=Trend(terms, weights, means, covariance, float(stored["level"])),
        offsets=stored["offsets"] and _read_by_key(stored["offsets"], width, 4),
        spreads=_curve(stored["spreads"]),
        factors=stored["factors"] and _read_by_key(stored["factors"], width),
        rounding=float(stored["rounding"]),
        freedom=float(stored["freedom"]),
        marginal=_curve(stored["marginal"]),
    )


def _write_formula(formula: Formula) -> dict:
    return {
        "feature": formula.column,
        "products": [{"weight": weight, "of": own} for weight, own in formula.terms],
        "precision": formula.precision,
        "rounded": formula.rounded,
        "step": formula.step,
        "scope": formula.scope and {"feature": formula.scope[0], "values": formula.scope[1]},
        "bounds": np.array(formula.bounds),
        "broken": formula.broken,
        "holds": formula.holds,
        "rows": formula.rows,
    }


def _read_formula(stored: dict, width: int) -> Formula:
    scope = stored["scope"]
    return Formula(
        column=place(stored["feature"], width),
        terms=[
            (float(t["weight"]), tuple(place(j, width) for j in t["of"]))
            for t in stored["products"]
        ],
        precision=float(stored["precision"]),
        rounded=place(stored["rounded"], width),
        step=float(stored["step"]),
        scope=scope and (place(scope["feature"], width), scope["values"]),
        bounds=(float(stored["bounds"][0]), float(stored["bounds"][1])),
        broken=int(stored["broken"]),
        holds=int(stored["holds"]),
        rows=int(stored["rows"]),
    )


def _write_text(name: str, rules: TextRules) -> dict:
    return {
        "name": name,
        "usual_rows": rules.usual_rows,
        "patterns": [
            {
                "grain": own.grain,
                "marks": own.marks,
                "shapes": own.usual,
                "holds": own.follow,
                "rows": own.rows,
            }
            for own in rules.patterns
        ],
    }


def _read_text(stored: dict, categories: dict[str, tuple[list[str], Profile]]) -> TextRules:
    found = [
        patterns.Pattern(
            own["grain"], own["marks"], own["shapes"], int(own["holds"]), int(own["rows"])
        )
        for own in stored["patterns"]
    ]
    require(all(pattern.grain in patterns.GRAINS for pattern in found))
    return TextRules(found, float(stored["usual_rows"]), *categories.get(stored["name"], ()))


def write(model: CellModel | Kept) -> dict:
    words = {
        "texts": [_write_text(name, rules) for name, rules in model.text_rules.items()],
        "blank_words": [
            {"name": name, "values": words} for name, words in model.blank_words.items()
        ],
    }
    if isinstance(model, Kept):
        return words | {
            "kept": model.values,
            "outside": model.outside,
            "table_cells": model.cells,
            "is_sample": model.is_sample,
        }
    return words | {
        "threshold": model.threshold,
        "order": model.order,
        "exempt": model.exempt,
        "sure": model.sure,
        "typical": np.array([profile.typical for profile in model.profiles]),
        "profiles": [
            {
                "step": profile.step,
                "quantiles": profile.quantiles,
                "tails": profile.tails and profile.tails.sides,
                "placeholders": profile.placeholders,
                "counts": profile.counts,
                "rules": [_write_rule(rule) for rule in rules],
            }
            for profile, rules in zip(model.profiles, model.rules, strict=True)
        ],
        "segments": [
            {"feature": j, "by": k, "value": value, "by_sign": by_sign, "share": share}
            for j, k, value, by_sign, share in model.segments
        ],
        "formulas": [_write_formula(formula) for formula in model.formulas],
    }


def read(stored: dict, features: list[Feature]) -> CellModel | Kept:
    width, profiles, rules = len(features), [], []
    blanks = {own["name"]: own["values"] for own in stored["blank_words"]}
    if "kept" in stored:
        values = rows_of(stored["kept"], features)
        text_rules = {own["name"]: _read_text(own, {}) for own in stored["texts"]}
        outside = shaped(stored["outside"], 3, None)
        require(((outside[:2] >= 0) & (outside[0] < values.shape[1])).all())
        return Kept(
            values, text_rules, blanks, int(stored["table_cells"]), stored["is_sample"], outside
        )
    require(sorted(place(j, width) for j in stored["order"]) == list(range(width)))
    for j, (typical, own) in enumerate(
        zip(shaped(stored["typical"], width).tolist(), stored["profiles"], strict=True)
    ):
        quantiles = shaped(own["quantiles"], None)
        require(len(quantiles) in (0, QUANTILES + 1))
        tails = None if own["tails"] is None else Tails(typical, shaped(own["tails"], 2, 5))
        placeholders = shaped(own["placeholders"], None, 2)
        counts = shaped(own["counts"], 2, None)
        require(((counts[0] >= 0) & (counts[0] < len(features[j].labels))).all())
        profiles.append(
            Profile(typical, float(own["step"]), quantiles, tails, placeholders, counts)
        )
        rules.append([_read_rule(rule, j, width) for rule in own["rules"]])
    categories = {f.name: (f.labels, own) for f, own in zip(features, profiles, strict=True)}
    return CellModel(
        order=stored["order"],
        profiles=profiles,
        rules=rules,
        formulas=[_read_formula(formula, width) for formula in stored["formulas"]],
        text_rules={t["name"]: _read_text(t, categories) for t in stored["texts"]},
        blank_words=blanks,
        sure=float(stored["sure"]),
        threshold=float(stored["threshold"]),
        is_sample=False,
        exempt=[place(j, width) for j in stored["exempt"]],
        segments=[
            Segment(
                int(own["feature"]),
                place(own["by"], width),
                float(own["value"]),
                own["by_sign"],
                float(own["share"]),
            )
            for own in stored["segments"]
        ],
    )
