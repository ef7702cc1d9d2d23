"""Reasons: why a row is unusual, in one sentence with the user's names and units."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..clustering.model import MIN_ROWS, NO_CLUSTER
from ..features.columns import CATEGORY, NUMBER
from ..features.feature import Feature
from ..kernels.evidence import GROUPED, NOTHING, PLAIN
from ..ranking.known_cases import NOTABLE
from ..ranking.ranker import RARE
from . import sentences
from .sentences import Phrases
from .verdicts import NO_MODEL, NO_VALUES, TOO_FEW_ROWS, TOO_FEW_VALUES, Verdicts

_COMMON = 2 * RARE
_WORDS = {
    "usually": " (usually ",
    "to": " to ",
    "close": ")",
    "rare": " (rare)",
    "unseen": " (never seen)",
    "colon": ": ",
    "no": "no",
    "row": " similar row",
    "rows": " similar rows",
    "sample": " in a sample of ",
    "typical": ", where a typical row has ",
    "common": "; each value is common on its own",
    "fits": "; in other respects it fits cluster ",
    "fits peers": "; in other respects it fits a cluster of these peers",
    "alone": "; it fits no cluster",
    "up": "; moved up by known cases",
    "down": "; moved down by known cases",
    "few values": "; it has too few values to be in a cluster or outside one",
    "no values": "no values to judge: every feature is missing",
    "few rows": f"too few rows to choose parameters from: it takes {MIN_ROWS}, or eps and min_pts",
    "no model": "the model was not fitted to this partition",
}
_TOKEN = {name: token for token, name in enumerate(_WORDS)}


class Facts(NamedTuple):
    """What is known about some rows."""

    verdicts: Verdicts  # with clusters numbered as users see them, or 0 within a peer group
    values: np.ndarray  # [feature, row]
    counts: np.ndarray  # as `Ranker.count_similar` gives them, without the row itself
    group: np.ndarray
    flagged: np.ndarray
    unseen: Callable[[int, int], str]  # the label of a feature's unseen category in a row


class Wording:
    """Writes reasons for the rows of some groups.

    For each group: how its sentences open; `usual[group, low, median or high, feature]`; the rows
    that similar ones are counted among; and whether those are only a sample.
    """

    def __init__(
        self,
        features: Sequence[Feature],
        openings: Sequence[str],
        usual: np.ndarray,
        counted: np.ndarray,
        sampled: np.ndarray,
    ) -> None:
        self.features, self.usual, self.counted, self.sampled = features, usual, counted, sampled
        phrases = [*_WORDS.values()]
        self.opening = len(phrases)
        phrases += openings
        self.name = len(phrases)
        for separator in ("", ", "):
            phrases += [
                f"{separator}{f.name}{' = ' if f.kind == CATEGORY else ' '}" for f in features
            ]
        self.sizes = np.array([len(f.labels) for f in features])
        self.label = len(phrases) + self.sizes.cumsum() - self.sizes
        self.phrases = Phrases.of(phrases + [label for f in features for label in f.labels])
        self.is_category = np.array([f.kind == CATEGORY for f in features])
        self.is_number = np.array([f.kind == NUMBER and not f.origin for f in features])
        self.style = np.array([PLAIN if f.is_year else GROUPED for f in features])

    def _values(
        self,
        named: np.ndarray,
        values: np.ndarray,
        wanted: np.ndarray,
        extra: list[str],
        rows: Facts,
    ) -> np.ndarray:
        """Tokens for `values[place, row]`. What the kernel cannot write is added to `extra`."""
        size = np.abs(values)
        simple = self.is_number[named] & (size < 1e15) & ((size >= 1e-9) | (size == 0))
        tokens = np.where(wanted & simple, self.style[named], NOTHING)
        places = np.nonzero(wanted & ~simple)
        if not len(places[0]):
            return tokens
        columns, numbers = named[places], values[places]
        seen = self.is_category[columns] & (numbers < self.sizes[columns])
        found = np.where(seen, self.label[columns] + np.where(seen, numbers, 0).astype(int), 0)
        known: dict[str | tuple[int, float], int] = {}
        for k in np.flatnonzero(~seen).tolist():
            j, value = int(columns[k]), float(numbers[k])
            label = rows.unseen(j, int(places[1][k])) if self.is_category[j] else None
            if (key := label or (j, value)) not in known:
                known[key] = self.phrases.size + len(extra)
                extra.append(label or self.features[j].text(value))
            found[k] = known[key]
        tokens[places] = found
        return tokens

    def write(self, rows: Facts) -> pa.Array:
        cluster, group = rows.verdicts.cluster, rows.group
        n, judged, extra = len(group), rows.verdicts.is_scored, []  # type: ignore[var-annotated]
        width = max(1, int(np.count_nonzero((rows.verdicts.named >= 0).any(axis=0))))
        named = rows.verdicts.named.T[:width].astype(np.intp)
        used = (named >= 0) & judged
        values, counted = rows.values[named, np.arange(n)], self.counted[group]
        low, high = self.usual[group, 0, named], self.usual[group, 2, named]
        category = self.is_category[named]
        outside = used & ~category & ((values < low) | (values > high))
        ranged = outside & (low < high)
        similar, typical, alone = rows.counts[:, 0], rows.counts[:, 1], rows.counts.T[2 : 2 + width]
        common = (~used | (~outside & (alone >= _COMMON * counted))).all(axis=0)
        change = rows.verdicts.score - rows.verdicts.unsteered

        def word(name: str, where: np.ndarray, otherwise: np.ndarray | int = NOTHING) -> np.ndarray:
            return np.where(where, _TOKEN[name], otherwise)

        tokens = np.empty((width * 7 + 13, n), np.int64)
        numbers = np.empty(tokens.shape)
        tokens[0] = np.where(cluster == NO_MODEL, _TOKEN["no model"], self.opening + group)
        parts, figures = (a[1 : 1 + 7 * width].reshape(width, 7, n) for a in (tokens, numbers))
        later = (np.arange(width) > 0)[:, None] * len(self.features)
        parts[:, 0] = np.where(used, self.name + later + named, NOTHING)
        parts[:, 1], figures[:, 1] = self._values(named, values, used, extra, rows), values
        rare = word("rare", used & (alone < RARE * counted))
        unseen = used & category & (values >= self.sizes[named])
        parts[:, 2] = word("usually", outside, word("unseen", unseen, rare))
        parts[:, 3], figures[:, 3] = self._values(named, low, outside, extra, rows), low
        parts[:, 4] = word("to", ranged)
        parts[:, 5], figures[:, 5] = self._values(named, high, ranged, extra, rows), high
        parts[:, 6] = word("close", outside)
        alone_here = (cluster == NO_CLUSTER) & (4 * similar >= typical) & rows.flagged
        sampled, ending = self.sampled[group], 1 + 7 * width
        tokens[ending:] = (
            word("colon", judged),
            word("no", similar == 0, GROUPED),
            word("row", similar <= 1, _TOKEN["rows"]),
            word("sample", sampled),
            np.where(sampled, GROUPED, NOTHING),
            word("typical", judged),
            np.full(n, GROUPED),
            word("common", common & (used.sum(axis=0) > 1) & (4 * similar < typical)),
            word("fits", cluster > 0, word("fits peers", cluster == 0)),
            np.where(cluster > 0, PLAIN, NOTHING),
            word("alone", alone_here, word("few values", cluster == TOO_FEW_VALUES)),
            word("up", change >= NOTABLE, word("down", change <= -NOTABLE)),
        )
        for place, figure in ((1, similar), (4, counted), (6, typical), (9, cluster)):
            numbers[ending + place] = figure
        if not judged.all():
            tokens[ending:, ~judged] = NOTHING
            tokens[ending, cluster == NO_VALUES] = _TOKEN["no values"]
            tokens[ending, cluster == TOO_FEW_ROWS] = _TOKEN["few rows"]
        return sentences.write(tokens, numbers, self.phrases.plus(extra))
