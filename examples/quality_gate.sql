-- A data-quality gate: score each load against a stored baseline before accepting it.
-- Run bank.sql first.

-- 1. The baseline: a model of loads that are known to be good.
CREATE OR REPLACE VIEW accepted AS
SELECT * EXCLUDE (customer_id) FROM payments WHERE day < DATE '2026-03-27';

CREATE OR REPLACE TABLE baseline AS FROM subout.fit('accepted', 'payment_id');

-- 2. Four new loads, of which three are broken. Every value still has the right type.
CREATE OR REPLACE TABLE loads AS
SELECT 'clean' AS load, * FROM payments WHERE day = DATE '2026-03-27'
UNION ALL
SELECT 'amounts in cents', * REPLACE (amount * 100 AS amount)
FROM payments WHERE day = DATE '2026-03-28'
UNION ALL
SELECT 'hours lost', * REPLACE (NULL AS hour) FROM payments WHERE day = DATE '2026-03-29'
UNION ALL
SELECT 'channel renamed', * REPLACE (replace(channel, 'card', 'CARD') AS channel)
FROM payments WHERE day = DATE '2026-03-30';

-- 3. The gate. About 1% of a good load lies above the baseline's 99th percentile.
-- To fail a pipeline, wrap a verdict in DuckDB's error().
SELECT
    load,
    round(avg((outlier_percentile > 99)::INTEGER), 3) AS unusual,
    round(avg((len(missing_features) > 0)::INTEGER), 3) AS incomplete,
    round(avg((len(unseen_features) > 0)::INTEGER), 3) AS unseen,
    CASE
        WHEN unseen > 0.01 THEN 'stop: new categories'
        WHEN incomplete > 0.05 THEN 'stop: missing values'
        WHEN unusual > 0.05 THEN 'stop: unusual rows'
        ELSE 'pass'
    END AS verdict,
    arg_max(reason, outlier_score) AS worst_row
FROM subout.score('baseline', 'loads')
GROUP BY load
ORDER BY load;
