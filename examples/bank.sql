-- A generated bank: 3,000 customers of five professions, and 12 payments each.
-- Every 150th customer pays like another profession: ordinary for the bank, wrong for their peers.

-- Random numbers that are the same in every run and every version of DuckDB.
CREATE OR REPLACE TEMP MACRO uniform(seed, salt) AS
    (md5_number_lower(seed || salt) % 1000000 + 0.5) / 1000000;
CREATE OR REPLACE TEMP MACRO normal(seed, salt) AS
    sqrt(-2 * ln(uniform(seed, salt))) * cos(2 * pi() * uniform(seed, salt || '+'));

CREATE OR REPLACE TEMP TABLE professions AS
FROM (VALUES
    (0, 'student', 23, 9000, 18, 20, 8),
    (1, 'florist', 38, 31000, 140, 8, 30),
    (2, 'surgeon', 51, 150000, 1900, 13, 120),
    (3, 'retired', 72, 19000, 55, 11, 2),
    (4, 'haulier', 44, 48000, 600, 17, 900)
) AS t(kind, profession, age, income, amount, hour, distance);

CREATE OR REPLACE TABLE customers AS
SELECT
    i AS customer_id,
    profession,
    round(age + 2 * normal(i, 'age'))::INTEGER AS age,
    round(income * exp(0.06 * normal(i, 'income')), -2)::INTEGER AS income,
    ['north', 'south', 'east', 'west'][1 + floor(4 * uniform(i, 'region'))::INTEGER] AS region
FROM range(1, 3001) AS r(i) JOIN professions ON kind = floor(5 * uniform(i, 'kind'))
ORDER BY i;

CREATE OR REPLACE TABLE payments AS
SELECT
    i AS payment_id,
    customer_id,
    DATE '2026-03-01' + floor(30 * uniform(i, 'day'))::INTEGER AS day,
    (pays_like.amount * exp(0.3 * normal(i, 'amount')))::DECIMAL(12, 2) AS amount,
    round(pays_like.hour + 0.8 * normal(i, 'hour'), 1) AS hour,
    round(pays_like.distance * exp(0.3 * normal(i, 'distance')), 1) AS distance_km,
    if(uniform(i, 'channel') < 0.7, 'card', 'transfer') AS channel
FROM range(1, 36001) AS r(i)
JOIN customers ON customer_id = 1 + i % 3000
JOIN professions AS own USING (profession)
JOIN professions AS pays_like ON pays_like.kind = (own.kind + if(customer_id % 150 = 0, 2, 0)) % 5
ORDER BY i;
