-- From a dirty CSV file to a corrected table. The file itself is never changed.
-- Make the file first: subout sql examples/orders.sql --output orders.csv

-- 1. Find the wrong values. `top` only has to be more than there are.
CREATE OR REPLACE TABLE faults AS
FROM subout.cells('orders.csv', 'order_id', top := 10000) WHERE is_suspect;

-- 2. Read them, and delete from `faults` any that you do not accept.
SELECT order_id, expected, reason FROM faults ORDER BY cell_rank;

-- 3. Put the expected values in their place. A fault with none keeps its value.
CREATE OR REPLACE TABLE orders AS
WITH fixes AS (
    SELECT order_id, map(list(feature), list(expected)) AS fix FROM faults GROUP BY order_id
)
SELECT
    o.order_id::INTEGER AS order_id,
    coalesce(fix['product'], product) AS product,
    TRY_CAST(coalesce(fix['price'], price) AS DECIMAL(9, 2)) AS price,
    coalesce(fix['quantity'], quantity)::INTEGER AS quantity,
    coalesce(fix['total'], total)::DECIMAL(9, 2) AS total,
    coalesce(fix['postcode'], postcode) AS postcode,
    coalesce(fix['town'], town) AS town
FROM read_csv('orders.csv', all_varchar := true) AS o
LEFT JOIN fixes ON fixes.order_id = o.order_id::INTEGER;

-- 4. Nothing is left.
SELECT count(*) AS suspect_cells FROM subout.cells('orders', 'order_id') WHERE is_suspect;
