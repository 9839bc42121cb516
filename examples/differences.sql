-- What differs between Germany and France, and is it real?   minerule -f examples/differences.sql

-- Cheese comes with wine in France, and with beer in Germany. All else is alike in the two.
CREATE TABLE sales AS
SELECT country, country || n AS invoice, item
FROM (VALUES ('Germany', 600, 'beer'), ('France', 400, 'wine')) c(country, size, drink),
    range(size) i(n),
    unnest(['cheese', 'beer', 'wine', 'bread', 'apples', 'coffee']) p(item)
WHERE md5_number_lower(item || country || n) % 100 < CASE
    WHEN item = drink AND md5_number_lower('cheese' || country || n) % 100 < 30 THEN 75
    ELSE 30
END;

-- Any two samples differ a little. change_q keeps the differences that chance does not explain.
MINE RULE
SELECT 1..1 item AS BODY, item AS HEAD, CONFIDENCE
HAVING change_q <= 0.01
FROM sales COMPARE country = 'Germany' VERSUS country = 'France' GROUP BY invoice
EXTRACTING RULES WITH SUPPORT: 5%, CONFIDENCE: 60%;
