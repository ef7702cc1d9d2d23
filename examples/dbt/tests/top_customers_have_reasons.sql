SELECT * FROM {{ ref('customer_outliers') }} WHERE outlier_rank <= 100 AND reason IS NULL
