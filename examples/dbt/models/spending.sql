-- An ephemeral model becomes a CTE, which the functions read like any table.
{{ config(materialized='ephemeral') }}

SELECT customer_id, profession, median(amount) AS amount, median(hour) AS hour
FROM {{ source('bank', 'payments') }}
JOIN {{ source('bank', 'customers') }} USING (customer_id)
GROUP BY ALL
