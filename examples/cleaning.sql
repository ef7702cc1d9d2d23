-- From a dirty CSV file to a corrected table. The file itself is never changed.

-- A generated export of 2,000 orders, with the faults that typing and spreadsheets leave.
COPY (
    WITH drawn AS (
        SELECT
            order_id,
            md5_number_lower(order_id || 'product') % 40 AS product,
            md5_number_lower(order_id || 'place') % 60 AS place,
            (1 + md5_number_lower(order_id || 'quantity') % 9)::INTEGER AS quantity
        FROM range(1, 2001) AS t(order_id)
    ), clean AS (
        SELECT
            order_id, quantity,
            'SKU-' || (1000 + product) AS product,
            (2.5 + product * product * 0.15)::DECIMAL(9, 2) AS price,
            'P' || (100 + place) AS postcode,
            ['Ashford', 'Bristol', 'Carlisle', 'Durham', 'Exeter'][1 + place::INTEGER % 5] AS town
        FROM drawn
    )
    SELECT
        order_id,
        if(order_id = 404, replace(product, '-', ''), product) AS product,
        if(order_id = 77, '#REF!', price::VARCHAR) AS price,
        if(order_id IN (250, 1250), -999, quantity) AS quantity,
        price * quantity * if(order_id % 700 = 0, 10, 1) AS total,
        postcode,
        CASE order_id
            WHEN 31 THEN town[:2] || town[4:]
            WHEN 1500 THEN if(town = 'Exeter', 'Durham', 'Exeter')
            ELSE town
        END AS town
    FROM clean ORDER BY order_id
) TO 'orders.csv';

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
