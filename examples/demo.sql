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
