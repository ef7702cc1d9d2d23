-- Transactions in, a queue of cases out; then feedback, and a queue for every night.
-- Run bank.sql first.

-- A year of 500 generated accounts: income and rent every month, and about 80 card payments.
CREATE OR REPLACE TEMP MACRO uniform(seed, salt) AS
    (md5_number_lower(seed || salt) % 1000000 + 0.5) / 1000000;

CREATE OR REPLACE TABLE transactions AS
WITH owners AS (FROM customers WHERE customer_id <= 500),
sound(customer_id, day, kind, amount, counterparty_id) AS (
    SELECT customer_id, make_date(2025, m, 25), 'transfer in', income / 12, 1000 + customer_id % 40
    FROM owners, range(1, 13) AS r(m)
    UNION ALL
    SELECT customer_id, make_date(2025, m, 1), 'transfer out', income / 40, 2000 + customer_id % 60
    FROM owners, range(1, 13) AS r(m)
    UNION ALL
    SELECT
        customer_id, DATE '2025-01-01' + floor(365 * uniform(seed, 'day'))::INTEGER, 'card',
        income / 400 * sqrt(-ln(uniform(seed, 'amount'))),
        3000 + customer_id % 30 + floor(-3 * ln(uniform(seed, 'shop')))
    FROM (SELECT *, customer_id * 1000 + k AS seed FROM owners, range(120) AS r(k))
    WHERE k < 40 + customer_id % 80
),
planted AS (
    -- Cash just under a reporting limit, in October and again in December.
    SELECT owner, start + k::INTEGER, 'cash in', 9500 + 100 * (k % 5), NULL
    FROM (VALUES (11, DATE '2025-10-06'), (55, DATE '2025-12-08')) AS t(owner, start), range(9) AS r(k)
    -- Money that leaves on the day after it came.
    UNION ALL
    SELECT 22, DATE '2025-09-02' + (8 * k + late)::INTEGER, ['transfer in', 'cash out'][late + 1],
        31000 + 4000 * k - 200 * late, if(late = 0, 7001, NULL)
    FROM range(3) AS r(k), range(2) AS s(late)
    -- Transfers to a dozen strangers, in November and again in December.
    UNION ALL
    SELECT owner, start + (k // 3)::INTEGER, 'transfer out', 400 + 90 * k, 8000 + 20 * owner + k
    FROM (VALUES (33, DATE '2025-11-10'), (66, DATE '2025-12-15')) AS t(owner, start), range(12) AS r(k)
    -- One deposit that is out of all proportion.
    UNION ALL
    SELECT 44, DATE '2025-08-12', 'transfer in', 3 * income, 7002 FROM owners WHERE customer_id = 44
)
SELECT
    row_number() OVER (ORDER BY day, customer_id, kind, amount) AS transaction_id,
    * REPLACE (amount::DECIMAL(12, 2) AS amount, counterparty_id::INTEGER AS counterparty_id)
FROM (FROM sound UNION ALL FROM planted);

CREATE OR REPLACE VIEW history AS FROM transactions WHERE day < DATE '2025-12-01';

-- 1. The queue: one row per account, the one to open first at the top.
CREATE OR REPLACE TABLE queue AS
FROM subout.entities('history', 'transaction_id', entity := 'customer_id', "time" := 'day');

SELECT outlier_rank, customer_id, is_outlier, since, until, reason
FROM queue ORDER BY outlier_rank LIMIT 6;

-- 2. A case file: the transactions of the first account's episode.
SELECT * FROM history
WHERE transaction_id IN (SELECT unnest(keys) FROM queue WHERE outlier_rank = 1)
ORDER BY transaction_id;

-- 3. Feedback: true for the rows of a confirmed case, false for those of a cleared one. A bank's
-- case system would fill this table.
CREATE OR REPLACE TABLE cases AS
SELECT unnest(keys) AS transaction_id, customer_id IN (11, 22, 33, 44) AS confirmed
FROM queue WHERE outlier_rank <= 10;

CREATE OR REPLACE VIEW reviewed AS FROM history LEFT JOIN cases USING (transaction_id);

-- 4. A model of the accounts, their peer groups and the cases. It is an ordinary table.
CREATE OR REPLACE TABLE laundering_model AS
FROM subout.fit(
    'reviewed', 'transaction_id', entity := 'customer_id', "time" := 'day', known := 'confirmed',
    meta := 'customers', meta_id := 'customer_id'
);

-- 5. Every night: the queue for all that has come since, with no refitting. subout.score takes the
-- same model and gives a verdict on each transaction.
CREATE OR REPLACE VIEW since_then AS
FROM transactions WHERE day > (SELECT max(history_until) FROM laundering_model);

SELECT customer_id, round(outlier_score, 1) AS score, since, until, reason
FROM subout.entities(
    'since_then', 'transaction_id', entity := 'customer_id', "time" := 'day',
    model := 'laundering_model', meta := 'customers'
)
WHERE is_outlier ORDER BY customer_id;
