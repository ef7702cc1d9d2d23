WITH earlier AS (
    SELECT * FROM {{ source('bank', 'payments') }}
    WHERE day < (SELECT max(day) FROM {{ source('bank', 'payments') }})
)
SELECT * FROM subout.fit('earlier', 'payment_id', exclude := 'customer_id')
