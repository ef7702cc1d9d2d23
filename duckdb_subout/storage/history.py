"""What was learnt about entities, and what is remembered of each, as a plain document and back."""

import numpy as np

from ..features.feature import Feature
from ..history.bursts import Pace
from ..history.judging import Signals
from ..history.likeness import Likeness
from ..history.memory import Memory, Names
from ..history.model import History
from ..history.pages import Ledger
from ..history.signals import FAMILIES, Norm, Signal
from ..history.tracks import AMOUNT, PARTY, ROLES, Track, with_role
from ..ranking.chances import Tails
from . import ranking
from .arrays import place, require, shaped


def _write_signal(signal: Signal, norm: Norm) -> dict:
    return {
        "family": signal.family,
        "alike": {"how": signal.like.how, "track": signal.like.track, "other": signal.like.other},
        "track": signal.track,
        "side": signal.side,
        "by_key": norm.by_key,
        "by_group": norm.by_group,
        "scales": norm.scales,
        "shift": norm.shift,
    }


def _read_signal(stored: dict, tracks: int) -> Signal:
    like = Likeness(*(stored["alike"][name] for name in ("how", "track", "other")))
    signal = Signal(stored["family"], like, stored["track"], stored["side"])
    require(signal.family in FAMILIES and all(k < tracks for k in signal.tracks))
    return signal


def _read_norm(stored: dict, groups: int) -> Norm:
    by_key, scales = shaped(stored["by_key"], None), shaped(stored["scales"], None)
    require(len(by_key) and len(scales))
    return Norm(by_key, scales, shaped(stored["by_group"], groups), float(stored["shift"]))


def _read_pace(stored: dict, groups: int) -> Pace:
    grain, horizon, end = (float(stored[name]) for name in ("grain", "horizon", "end"))
    return Pace(grain, horizon, end, shaped(stored["lent"], groups))


def _write_memory(memory: Memory) -> dict:
    ledger = memory.ledger
    return {
        "entities": memory.entities.keys,
        "parties": [
            {"track": k, "keys": [key for (key,) in own.keys]} for k, own in memory.parties.items()
        ],
        "row_counts": np.bincount(ledger.entity, minlength=len(ledger.forgotten)),
        "rows": np.array([ledger.time, *ledger.values]),
        "forgotten": ledger.forgotten,
        "totals": ledger.totals,
    }


def _read_memory(stored: dict, signals: Signals) -> Memory:
    entities, tracks = Names(list(map(tuple, stored["entities"]))), signals.tracks
    parties = {own["track"]: Names([(key,) for key in own["keys"]]) for own in stored["parties"]}
    counts = shaped(stored["row_counts"], count := len(entities.keys), kind=np.int64)
    time, *values = shaped(stored["rows"], 1 + len(tracks), counts.sum())
    require(count and sorted(parties) == with_role(tracks, PARTY))
    for k, names in parties.items():
        require(((values[k] >= -1) & (values[k] < len(names.keys))).all())
    numbers = 3 + len(with_role(tracks, AMOUNT)) if signals.pace else 3 * len(signals.signals)
    forgotten, totals = shaped(stored["forgotten"], count), shaped(stored["totals"], numbers, count)
    entity = np.arange(count).repeat(counts)
    return Memory(entities, parties, Ledger(entity, time, entity * 0, values, forgotten, totals))


def write(history: History) -> dict:
    """All but its time feature."""
    signals, pace = history.signals, history.signals.pace
    assert history.memory is not None
    return {
        "tracks": [{"role": track.role, "name": track.name} for track in signals.tracks],
        "signals": list(map(_write_signal, signals.signals, signals.norms, strict=True)),
        "pace": pace
        and {"grain": pace.grain, "horizon": pace.horizon, "end": pace.end, "lent": pace.lent_time},
        "knots": history.knots,
        "tail": np.array(history.tail),
        "known_cases": [
            {"group": group} | ranking.write_known_cases(cases)
            for group, cases in history.known_cases.items()
        ],
        "memory": _write_memory(history.memory),
    }


def read(stored: dict, time: Feature | None, groups: int) -> History:
    tracks, pace = [Track(own["role"], own["name"]) for own in stored["tracks"]], stored["pace"]
    require(all(track.role in ROLES for track in tracks) and (pace is None) == (time is None))
    signals = Signals(
        tracks,
        [_read_signal(own, len(tracks)) for own in stored["signals"]],
        [_read_norm(own, groups) for own in stored["signals"]],
        pace and _read_pace(pace, groups),
    )
    cases = {
        place(own["group"], groups): ranking.read_known_cases(own, len(own["weights"]))
        for own in stored["known_cases"]
    }
    knots, tail = shaped(stored["knots"], 2, None), Tails(*shaped(stored["tail"], 4))
    return History(time, signals, knots, tail, cases, _read_memory(stored["memory"], signals))
