-- Learns why customers leave, from generated data. `make demo` runs this on a throwaway cluster.

SELECT setseed(0.42) \gset

CREATE TABLE customers AS
SELECT *,
       random() < CASE
           WHEN plan = 'monthly' AND support_calls >= 4 THEN 0.95
           WHEN months < 6 AND NOT autopay THEN 0.90
           WHEN fee >= 100 AND age < 30 THEN 0.85
           ELSE 0.03
       END AS churned
FROM (
    SELECT id,
           18 + floor(random() * 60)::int AS age,
           (ARRAY['monthly', 'yearly', 'two years'])[1 + floor(random() * 3)] AS plan,
           floor(random() * 48)::int AS months,
           round((20 + random() * 100)::numeric, 2) AS fee,
           floor(random() ^ 2 * 8)::int AS support_calls,
           random() < 0.5 AS autopay
    FROM generate_series(1, 25000) AS id
) AS facts;

CREATE VIEW past_customers AS SELECT * FROM customers WHERE id <= 20000;
CREATE VIEW new_customers AS SELECT * FROM customers WHERE id > 20000;

\set ECHO all
-- Train on 20,000 customers. Without max_rules, the model may grow as long as it gets better.
SELECT rows_used, hypotheses, seconds
FROM vkf_train('churn', 'past_customers', 'churned', max_rules => 3);

-- The rules. Each is a WHERE clause.
SELECT class, round(weight::numeric, 2) AS weight, rule, support, counter_examples
FROM vkf_rules('churn') ORDER BY abs(weight) DESC;

-- Predictions for customers that the model has not seen.
SELECT c.*, vkf_predict('churn', c.*) AS predicted,
       round(vkf_predict_proba('churn', c.*, 'true')::numeric, 2) AS risk
FROM new_customers c ORDER BY id LIMIT 8;

-- Accuracy on all 5,000 of them, and what guessing "false" would get.
SELECT round(avg((vkf_predict('churn', c.*) = churned::text)::int), 3) AS held_out_accuracy,
       round(avg((NOT churned)::int), 3) AS majority_share
FROM new_customers c;

\set ECHO none
CREATE TABLE shoppers AS
SELECT shopper_id, random() AS pace, 900 * random() AS days FROM generate_series(1, 3000) shopper_id;
ALTER TABLE shoppers ADD PRIMARY KEY (shopper_id);
CREATE TABLE orders AS
SELECT shopper_id, timestamp '2024-01-01' + day * interval '1 day' AS placed_at, total
FROM (
    SELECT s.*, 365 * random() AS day, round(100 * random()) AS total, random() < pace AS is_placed
    FROM shoppers s, generate_series(1, 30)
) AS chances
WHERE is_placed AND day < days;
ALTER TABLE shoppers DROP pace, DROP days;
CREATE INDEX ON orders (shopper_id);

\set ECHO all
-- Now a model of related tables. An example is a shopper at a cut-off, and what happened after it.
CREATE VIEW examples AS
SELECT shopper_id, cutoff, NOT EXISTS (
    SELECT FROM orders o WHERE o.shopper_id = s.shopper_id
    AND placed_at >= cutoff AND placed_at < cutoff + '60 days') AS lapses
FROM shoppers s, generate_series(timestamp '2024-05-01', '2024-11-01', '1 month') cutoff;

-- The columns come from each shopper's orders before the cut-off.
SELECT rows_used, metric, round(score::numeric, 2) AS score, seconds
FROM vkf_train('lapse', 'examples', 'lapses',
    related => '{shoppers, orders}', as_of => 'cutoff', max_rules => 4);

SELECT class, round(weight::numeric, 2) AS weight, rule FROM vkf_rules('lapse');

-- A prediction needs only the key and a moment.
SELECT shopper_id, round(vkf_predict_proba('lapse', s.*, true)::numeric, 2) AS risk
FROM (SELECT shopper_id, timestamp '2025-01-01' AS cutoff FROM shoppers) s
ORDER BY shopper_id LIMIT 5;
