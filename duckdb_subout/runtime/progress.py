"""A line on the terminal that says what a long run is doing."""

import sys
import time
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .tasks import Control

_QUIET_SECONDS = 2.0
_WIDTH = 79


class Progress:
    def __init__(self, enabled: bool) -> None:
        self._enabled = enabled and sys.stderr is not None and sys.stderr.isatty()
        self._start, self._shown = time.monotonic(), ""

    def show(self, control: Control, finished: bool) -> None:
        seconds = time.monotonic() - self._start
        if not self._enabled or seconds < _QUIET_SECONDS:
            return
        share = f", {control.done / control.total:.0%}" if control.done < control.total else ""
        line = "" if finished else f"subout: {control.stage}{share} ({seconds:.0f} s)"
        if line == self._shown:
            return
        self._shown = line
        print(f"\r{line:{_WIDTH}.{_WIDTH}}", end="\r", file=sys.stderr, flush=True)
