-- A generated export of 2,000 orders, with the faults that typing and spreadsheets leave.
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
FROM clean ORDER BY order_id;
