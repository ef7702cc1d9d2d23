"""Seeded tables whose right answers are plain. Each is a dict of columns, or a matrix."""

import numpy as np

# SQL for columns of each kind.
# `n` is a whole number in one of three groups, around 100, 200 and 300; in row 0 it is 5,000.
NUMBERS = {
    "small": "n::SMALLINT",
    "huge": "n::HUGEINT",
    "single": "(n / 7)::FLOAT",
    "money": "(n / 7)::DECIMAL(12, 2)",
    "day": "DATE '2020-01-01' + n",
    "moment": "TIMESTAMP '2020-01-01' + to_seconds(n)",
    "zoned": "TIMESTAMPTZ '2020-01-01 00:00:00+00' + to_seconds(n)",
    "clock": "TIME '01:00:00' + to_seconds(n)",
    "wait": "to_minutes(n)",
    "spelt": "CASE id WHEN 5 THEN 'NA' WHEN 6 THEN '?' ELSE (n / 4)::TEXT END",
    "grouped": "format('{:,}', n * 1000) || '.25'",
}
CATEGORIES = {
    "flag": "id % 2 = 0",
    "level": "(['low', 'high'][1 + id % 2])::ENUM('low', 'high')",
    "word": "['x', 'y', 'z'][1 + id % 3]",
    "district_id": "id % 7",
    "padded": "'00' || id % 4",
}


def columns(values, names="abcdefghijkl"):
    """A matrix as columns a, b, c and so on, with the row's position as `id`."""
    return {"id": np.arange(len(values))} | dict(zip(names, values.T, strict=False))


def grid(seed, rows, width, span=8, missing=0.0, infinite=0.0, categorical=()):
    """Small whole numbers, so that duplicates and distances of exactly eps are common."""
    rng = np.random.default_rng(seed)
    values = rng.integers(0, span, (rows, width)).astype(float)
    extreme = rng.random(values.shape) < infinite
    values[extreme] = rng.choice([-np.inf, np.inf], extreme.sum())
    for j in categorical:
        values[:, j] = rng.integers(0, 3, rows)
    values[rng.random(values.shape) < missing] = np.nan
    return values


def blobs(rows=600, width=3, seed=0):
    """Three tight groups; row k is in group k % 3. The first three rows lie far from them all."""
    rng = np.random.default_rng(seed)
    values = rng.normal(0, 1, (rows, width)) + 30 * (np.arange(rows) % 3)[:, None]
    values[:3] = [np.resize(far, width) for far in ([400, -300], [-350, 500], [-600, -450])]
    return columns(values.round(2))


def hidden(rows=1500, width=8, seed=0):
    """Noise, but for b and e, which rise together. Rows 0 and 1 break that with common values."""
    rng = np.random.default_rng(seed)
    values = rng.random((rows, width))
    values[:, 4] = values[:, 1] + rng.normal(0, 0.01, rows)
    values[:2] = 0.5
    values[:2, 1], values[:2, 4] = [0.2, 0.8], [0.8, 0.2]
    return columns((100 * values).round(2))


def shop(rows=600, seed=0):
    """Numbers, skewed money, categories and NULLs, in groups that `kind` gives away."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(0, 3, rows)
    weight = (10 + 20 * kind + rng.normal(0, 1, rows)).round(1)
    return {
        "id": np.arange(rows),
        "kind": np.array(["bread", "cake", "tea"])[kind],
        "price": (10.0 ** (kind + 1) * rng.lognormal(0, 0.2, rows)).round(2),
        "weight": [None if rng.random() < 0.03 else value for value in weight.tolist()],
        "shelf": rng.integers(1, 6, rows),
    }


def bank(objects=300, each=4, seed=0):
    """People of three jobs, and their payments. Payments 0 to 2 fit another job's pattern."""
    rng = np.random.default_rng(seed)
    job, owner = np.arange(objects) % 3, np.arange(objects * each) % objects
    pattern = job[owner]
    pattern[:3] = (pattern[:3] + 1) % 3
    people = {
        "person": np.arange(objects),
        "job": np.array(["baker", "nurse", "pilot"])[job],
        "age": (25 + 20 * job + rng.uniform(-2, 2, objects)).round(1),
    }
    payments = {
        "payment": np.arange(len(owner)),
        "person": owner,
        "amount": (100 + 400 * pattern + rng.uniform(-20, 20, len(owner))).round(2),
        "hour": (6 + 6 * pattern + rng.uniform(-1, 1, len(owner))).round(2),
    }
    return people, payments


def orders(n, seed=0):
    """Clean orders: a price list, a product of two columns, a dependency, a curve and a pattern."""
    rng = np.random.default_rng(seed)
    product, place = rng.integers(0, 30, n), rng.integers(0, 40, n)
    towns = np.array(["Ashford", "Bristol", "Carlisle", "Durham", "Exeter"], object)
    price, quantity = (3 + product**2 * 0.37).round(2), rng.integers(1, 10, n).astype(float)
    hour = rng.uniform(0, 24, n).round(2)
    return {
        "id": np.arange(n),
        "product": np.array([f"SKU-{1000 + k}" for k in product], object),
        "price": price,
        "quantity": quantity,
        "total": (price * quantity).round(2),
        "postcode": np.array([f"P{100 + k}" for k in place], object),
        "town": towns[place % 5],
        "hour": hour,
        "warmth": (15 - 8 * np.cos(hour / 24 * 2 * np.pi) + rng.normal(0, 0.3, n)).round(1),
        "receipt": np.array([f"R{k:05}-{k % 7}" for k in rng.permutation(n)], object),
    }


def dirty_orders(n):
    """With a fault of each kind in rows 0 to 7. Also gives their columns and true values."""
    table, true = orders(n), orders(n)
    table["total"][0] *= 10
    table["town"][1] = "Exeter" if table["town"][1] != "Exeter" else "Durham"
    table["town"][2] = table["town"][2][:2] + table["town"][2][3:]
    table["warmth"][3] += 9 if table["warmth"][3] < 15 else -9
    table["quantity"][4:6] = -999
    table["receipt"][6] = "R12"
    table["price"][7] += 1.5
    names = ["total", "town", "town", "warmth", "quantity", "quantity", "receipt", "price"]
    return table, [(row, name, true[name][row]) for row, name in enumerate(names)]


def sound(kind, n, seed=0):
    """A table with structure and nothing wrong in it."""
    rng = np.random.default_rng(seed)
    mixed = rng.normal(size=(n, 3)) @ rng.normal(size=(3, 5)) + rng.normal(0, 0.2, (n, 5))
    if kind == "shop":
        return shop(n, seed)
    if kind == "orders":
        return orders(n, seed)
    if kind == "groups":
        group = rng.choice(3, n, p=[0.7, 0.22, 0.08])
        mixed = mixed * np.array([1, 0.2, 2])[group, None] + rng.normal(0, 9, (3, 5))[group]
    if kind == "ledger":
        start = np.datetime64("2026-03-01", "s")
        return {
            "id": np.arange(n),
            "at": start + rng.integers(0, 60 * 86400, n),
            "customer_id": rng.integers(0, n // 8, n),
            "amount": rng.lognormal(3, 1, n).round(2),
            "fee": (rng.random(n) < 0.04) * rng.lognormal(1, 0.5, n).round(2),
            "note": np.where(rng.random(n) < 0.05, rng.normal(50, 5, n), np.nan),
            "channel": rng.choice(["web", "shop", "phone"], n, p=[0.7, 0.28, 0.02]),
        }
    return columns(np.exp(mixed / 2) if kind == "skewed" else mixed)


SOUND = ["normal", "skewed", "groups", "shop", "orders", "ledger"]


def accounts(seed, count=200, days=400, busy=0):
    """Sound payments. Each account has a pace and a size of its own, a monthly salary and rent,
    and a yearly bill. The first `busy` ones pay thirty times as often."""
    rng, parts = np.random.default_rng(seed), []
    months = np.arange("2024-01", "2030-01", dtype="datetime64[M]").astype("datetime64[D]")
    months = (months - months[0]).astype(int)
    for account in range(count):
        size, n = rng.lognormal(3.5, 0.5), rng.poisson(days * rng.lognormal(-1.6, 0.5))
        n *= 30 if account < busy else 1
        kinds = {
            "card": (rng.integers(0, days, n), size * rng.lognormal(0, 0.6, n)),
            "salary": (months + rng.integers(0, 27), 60 * size * rng.normal(1, 0.01, len(months))),
            "rent": (months, np.full(len(months), round(20 * size))),
            "bill": (months[rng.integers(0, 12) :: 12] + 14, 300 * size * 1.03 ** np.arange(6)),
        }
        for k, (kind, (day, amount)) in enumerate(kinds.items()):
            day, amount = day[day < days], amount[day < days]
            payee = 10 + rng.zipf(2, len(day)) % 30 if kind == "card" else np.full(len(day), k)
            seconds = day * 86_400 + rng.integers(8 * 3600, 20 * 3600, len(day))
            own = np.full(len(day), account), seconds, amount.round(2), np.full(len(day), kind)
            parts.append((*own, payee + account % 20 * 100))
    account, seconds, amount, kind, payee = map(np.concatenate, zip(*parts, strict=True))
    return {
        "id": np.arange(len(account)),
        "account": account,
        "at": np.datetime64("2024-01-01", "us") + seconds.astype("timedelta64[s]"),
        "amount": amount,
        "kind": kind,
        "payee_id": payee,
    }
