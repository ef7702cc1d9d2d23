"""The `subout` command. DuckDB is imported only once a command runs, so that help is quick."""

import re
import signal
import sys
from collections.abc import Sequence
from types import FrameType

import typer

from ..errors import SuboutError
from ..options import META_OPTIONS, OPTIONS
from ..runtime.termination import unwinding_on_termination
from .commands import app
from .flags import flag_name
from .messages import note

_INTERRUPTED = 130
_ARGUMENT = re.compile(
    rf"\b({'|'.join(o.name for o in OPTIONS + META_OPTIONS)}|meta|id) := (?:'(\w+)')?"
)


def _cause(error: Exception) -> str:
    """An error's text on one line, without the frame that DuckDB puts around it."""
    text = re.split(r"\n+(?:LINE \d+:|At:\n|Stack Trace:|The search space used)", str(error))[0]
    text = re.sub(r"^Invalid Input Error: (Python exception .*?SuboutError: )?", "", text)
    text = re.sub(r"catalog=, as in .*", "--catalog", text)
    return " ".join(text.split())


def _run(arguments: Sequence[str]) -> int:
    try:
        return app(arguments or ["--help"], prog_name="subout", standalone_mode=False) or 0
    except Exception as error:
        # Typer does not export the usage error that BadParameter derives from.
        if not isinstance(error, typer.BadParameter.__bases__):
            raise
        note(f"error: {error.format_message()}")  # type: ignore[attr-defined]
        return 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit code."""
    arguments = sys.argv[1:] if arguments is None else arguments
    interrupted = False

    def interrupt(_number: int, _frame: FrameType | None) -> None:
        # DuckDB reports Ctrl-C as one of several errors, depending on where it struck.
        nonlocal interrupted
        interrupted = True
        raise KeyboardInterrupt

    previous = signal.signal(signal.SIGINT, interrupt)
    try:
        with unwinding_on_termination():
            return _run(arguments)
    except (Exception, KeyboardInterrupt) as error:
        if interrupted or isinstance(error, KeyboardInterrupt):
            note("interrupted")
            return _INTERRUPTED
        import duckdb

        if not isinstance(error, SuboutError | duckdb.Error | OSError | UnicodeError):
            raise
        cause = _cause(error)
        if arguments[0] != "sql":
            cause = _ARGUMENT.sub(lambda match: f"{flag_name(match[1])} {match[2] or ''}", cause)
            cause = cause.replace(" in as_text", " in --text")
        note(f"error: {cause}")
        return 1
    finally:
        signal.signal(signal.SIGINT, previous)
