"""Lines for the person at the terminal."""

import re
import sys

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Control characters spelt out, so that a value cannot steer the terminal."""
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)


def note(text: str) -> None:
    print(f"subout: {printable(text)}", file=sys.stderr, flush=True)
