"""Building many sentences at once from phrases and numbers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..kernels.evidence import NOTHING, NUMBER_BYTES, write_sentences


class Phrases(NamedTuple):
    """Texts, as UTF-8 bytes end to end."""

    text: np.ndarray
    starts: np.ndarray

    @staticmethod
    def of(phrases: Sequence[str]) -> Phrases:
        encoded = [phrase.encode() for phrase in phrases]
        text = np.frombuffer(bytearray(b"".join(encoded)), np.uint8)
        return Phrases(text, np.cumsum([0, *map(len, encoded)]))

    @property
    def size(self) -> int:
        return len(self.starts) - 1

    def plus(self, more: Sequence[str]) -> Phrases:
        if not more:
            return self
        text, starts = Phrases.of(more)
        return Phrases(
            np.append(self.text, text), np.append(self.starts, starts[1:] + len(self.text))
        )


def write(tokens: np.ndarray, numbers: np.ndarray, phrases: Phrases) -> pa.Array:
    """One sentence for each `tokens[:, sentence]`, as `kernels.evidence.write_sentences` reads."""
    lengths = np.concatenate([np.diff(phrases.starts), [NUMBER_BYTES, NUMBER_BYTES, 0]])
    assert NOTHING == -1  # negative tokens index `lengths` from its end
    text = np.empty(lengths.take(tokens).sum(), np.uint8)
    offsets = np.zeros(tokens.shape[1] + 1, np.int64)
    write_sentences(tokens, numbers, *phrases, text, offsets[1:])
    buffers = pa.py_buffer(offsets), pa.py_buffer(text[: offsets[-1]].copy())
    return pa.LargeStringArray.from_buffers(tokens.shape[1], *buffers)
