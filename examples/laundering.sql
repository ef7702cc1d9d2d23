-- Finding payments that are ordinary for the bank and wrong for the kind of customer.
-- Run bank.sql first.

CREATE OR REPLACE VIEW history AS FROM payments WHERE day < DATE '2026-03-28';
CREATE OR REPLACE VIEW tonight AS FROM payments WHERE day >= DATE '2026-03-28';

-- 1. Peer groups: the clusters of what the bank knows about its customers.
SELECT peer_cluster_id, peer_size, peer_group
FROM subout.summary('history', 'payment_id', meta := 'customers', meta_id := 'customer_id')
ORDER BY peer_cluster_id;

-- 2. Alerts: each payment is compared with the payments of its customer's peers.
CREATE OR REPLACE TABLE alerts AS
FROM subout.universe_outliers('customers', 'customer_id', 'history', 'payment_id', exclude := ['day'])
WHERE outlier_rank <= 200;

SELECT outlier_rank, customer_id, reason FROM alerts ORDER BY outlier_rank LIMIT 10;

-- 3. Feedback: true for a confirmed case, false for a cleared one. A real bank's case system
-- would fill this table; in the generated bank, every 150th customer is the guilty one.
CREATE OR REPLACE TABLE cases AS
SELECT payment_id, customer_id % 150 = 0 AS confirmed FROM alerts;

CREATE OR REPLACE VIEW reviewed AS FROM history LEFT JOIN cases USING (payment_id);

-- 4. A model of the peer groups, their payments and the cases. It is an ordinary table.
CREATE OR REPLACE TABLE laundering_model AS
FROM subout.fit('reviewed', 'payment_id', known := 'confirmed', meta := 'customers', meta_id := 'customer_id');

-- 5. Every night: score the new payments, with no refitting.
SELECT payment_id, customer_id, round(outlier_score, 1) AS score, peer_group, reason
FROM subout.score('laundering_model', 'tonight', 'payment_id', meta := 'customers')
JOIN tonight USING (payment_id)
ORDER BY outlier_score DESC, payment_id
LIMIT 10;
