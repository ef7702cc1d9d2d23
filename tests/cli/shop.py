"""The tables that the commands are tried on."""

ODD_ROW = 77
ITEMS = f"""
    SELECT i AS item, 'name ' || i AS name, i % 20 AS shop, ['a', 'b'][1 + i % 2] AS kind,
        (10 * (i % 2) + i * 37 % 101 / 100)::DOUBLE AS x,
        if(i = {ODD_ROW}, 500, 10 * (i % 2) + i * 53 % 103 / 100)::DOUBLE AS y
    FROM range(1, 301) t(i)
"""
SHOPS = """
    SELECT i AS shop, (10 * (i % 2) + i / 100)::DOUBLE AS area, 5 * (i % 2) + i % 3 / 100 AS rent
    FROM range(20) t(i)
"""
PEERS = "--meta-eps 1 --meta-min-pts 3 --meta-min-size 3 --meta-scale none"
