"""`subout serve`."""

import os
import secrets
import signal
import time
from contextlib import suppress

from ..integrations import quack
from .flags import Values
from .messages import note


def run(values: Values) -> None:
    # Not a flag, which other users of the machine could read in the list of processes.
    chosen = os.environ.get("SUBOUT_TOKEN")
    token = secrets.token_urlsafe(24) if chosen is None else chosen
    given = {name: value for name, value in values.items() if value is not None}
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with quack.serving(token=token, **given) as address, suppress(KeyboardInterrupt):
        mode = "writable" if values["write"] else "read-only"
        print(f"serving {values['database']} ({mode}) at {address}", flush=True)
        if chosen is None:
            print(f"token: {token}", flush=True)
        while True:
            time.sleep(3600)
    note("stopped")
