-- Which purchases are followed by a return within a month?   minerule -f examples/returns.sql

-- 600 customers buy five products. Three in five send the boots back, one in twenty anything else.
CREATE TABLE orders AS
WITH bought AS (
    SELECT customer, product, DATE '2025-03-01' + ((customer * 7 + n * 11) % 90)::INTEGER AS day,
        md5_number_lower('return' || product || customer) % 100 AS luck
    FROM range(600) c(customer),
        unnest(['boots', 'jacket', 'scarf', 'socks', 'gloves']) WITH ORDINALITY p(product, n)
    WHERE md5_number_lower(product || customer) % 100 < 40
)
SELECT customer, product, day, 1 AS quantity FROM bought
UNION ALL
SELECT customer, product, day + 9, -1 FROM bought WHERE luck < if(product = 'boots', 60, 5);

-- The body takes sales and the head returns. Confidence is the share of buyers who sent it back.
MINE RULE
SELECT DISTINCT 1..1 product AS BODY, 1..1 product AS HEAD, COUNT, BODY_COUNT, CONFIDENCE
WHERE BODY.quantity > 0 AND HEAD.quantity < 0 AND BODY.product = HEAD.product
FROM orders GROUP BY customer
CLUSTER BY day HAVING HEAD.day - BODY.day BETWEEN 1 AND 30
EXTRACTING RULES WITH SUPPORT: 10 GROUPS, CONFIDENCE: 25%;
