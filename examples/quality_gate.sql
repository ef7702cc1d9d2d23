-- A data-quality gate: compare each load with a stored baseline before accepting it.
-- Run bank.sql first.

-- 1. The baseline: a model of loads that are known to be good.
CREATE OR REPLACE VIEW accepted AS FROM payments WHERE day < DATE '2026-03-27';

CREATE OR REPLACE TABLE baseline AS FROM subout.fit('accepted', 'payment_id');

-- 2. Four new loads, of which three are broken. Every value still has the right type.
CREATE OR REPLACE VIEW friday AS FROM payments WHERE day = DATE '2026-03-27';

CREATE OR REPLACE VIEW saturday AS
SELECT * REPLACE (amount * 100 AS amount) FROM payments WHERE day = DATE '2026-03-28';

CREATE OR REPLACE VIEW sunday AS
SELECT * REPLACE (NULL AS hour) FROM payments WHERE day = DATE '2026-03-29';

CREATE OR REPLACE VIEW monday AS
SELECT * REPLACE (replace(channel, 'card', 'CARD') AS channel)
FROM payments WHERE day = DATE '2026-03-30';

-- 3. The gate. It stops the script if the load has drifted, and otherwise does nothing.
SELECT error(reason) FROM subout.drift('baseline', 'friday') WHERE has_drifted;

-- 4. What it would have said of the other three.
SELECT load, feature, kind, reason
FROM (
    SELECT 'saturday' AS load, * FROM subout.drift('baseline', 'saturday')
    UNION ALL SELECT 'sunday', * FROM subout.drift('baseline', 'sunday')
    UNION ALL SELECT 'monday', * FROM subout.drift('baseline', 'monday')
)
WHERE has_drifted
ORDER BY load;
