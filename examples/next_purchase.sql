-- What do customers buy next, and after that?   minerule -f examples/next_purchase.sql

-- 2,000 customers make five purchases each at random. One in ten also buys a tent. Most of those
-- come back for a stove, and half of these then for gas.
CREATE TABLE orders AS
WITH campers AS (
    SELECT range AS customer, DATE '2025-01-01' + (range % 300)::INTEGER AS day FROM range(200)
)
SELECT range // 5 AS customer, DATE '2025-01-01' + (md5_number_lower('on' || range) % 365)::INTEGER AS day,
    ['socks', 'map', 'torch', 'stove', 'gas', 'boots', 'flask', 'hat', 'rope', 'soap']
        [1 + (md5_number_lower('what' || range) % 10)::INTEGER] AS product
FROM range(10000)
UNION ALL SELECT customer, day, 'tent' FROM campers
UNION ALL SELECT customer, day + 7, 'stove' FROM campers WHERE customer < 160
UNION ALL SELECT customer, day + 19, 'gas' FROM campers WHERE customer < 80;

-- An event is one customer's purchases on one day. Lift compares with what follows any purchase.
MINE RULE next_purchase AS
SELECT 1..2 product AS BODY, product AS HEAD
FROM orders GROUP BY customer SEQUENCE BY day WITHIN 14
EXTRACTING NONREDUNDANT RULES WITH SUPPORT: 50 EVENTS, CONFIDENCE: 45%;

-- Those rules, applied to each customer's latest purchases.
CREATE TABLE lately AS FROM (VALUES
    (1, DATE '2026-01-05', 'tent'),
    (2, DATE '2026-01-02', 'tent'), (2, DATE '2026-01-09', 'stove'),
    (3, DATE '2026-01-07', 'stove')) t(customer, day, product);

SELECT customer, item AS offer, body AS after, rule_confidence AS confidence, rule_median_gap AS days
FROM (APPLY RULES next_purchase TO product FROM lately GROUP BY customer SEQUENCE BY day WITHIN 14
      RETURNING TOP 1 RECOMMENDATIONS);
