"""Sound accounts with episodes planted in them."""

import generate
import numpy as np
from support import load

START = np.datetime64("2024-01-01", "us")
DAY = np.timedelta64(1, "D")
WHOSE = "entity := 'account', \"time\" := 'at'"
# Each row has its days after the start, a kind, an amount and a payee.
SCHEMES = {
    "spike": [(0, "card", 90_000, 11)],
    "structuring": [(day, "cash", 9500 + 50 * day, 11) for day in range(9)],
    "pass_through": [
        (day + late, kind, amount - 50 * late, 11)
        for day, amount in ((0, 21_000), (8, 30_000), (15, 16_500), (23, 42_000))
        for late, kind in enumerate(("salary", "cash"))
    ],
    "fan_out": [(k / 3, "card", 20 * 1.2**k, 9000 + k) for k in range(14)],
    "card_testing": [(k / 2000, "card", 1 + k / 10, 11) for k in range(14)],
}
FIRST_ID = 10**6


def planted(con, seed=1, day=750, name="t", schemes=SCHEMES, **shape):
    """The k-th scheme is in account 20 + k, with ids from (k + 1) * FIRST_ID."""
    columns = generate.accounts(seed, **{"count": 150, "days": 800} | shape)
    added = [
        (
            FIRST_ID * (k + 1) + j,
            20 + k,
            START + DAY * day + np.timedelta64(int((late + 0.4) * 86_400), "s"),
            amount,
            kind,
            payee,
        )
        for k, scheme in enumerate(schemes.values())
        for j, (late, kind, amount, payee) in enumerate(scheme)
    ]
    more = zip(columns.items(), zip(*added, strict=True), strict=False)
    load(con, name, columns | {key: np.append(own, extra) for (key, own), extra in more})
