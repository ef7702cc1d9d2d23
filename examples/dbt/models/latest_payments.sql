SELECT * FROM {{ source('bank', 'payments') }}
WHERE day = (SELECT max(day) FROM {{ source('bank', 'payments') }})
