-- What goes with chips, country by country?   minerule -f examples/countries.sql

-- Each country has its own favourite. Belgium is small: over all orders its habit would be lost.
CREATE TABLE orders AS
SELECT country, country || n AS order_id, item
FROM (VALUES ('Belgium', 200, 'mayonnaise'), ('Britain', 1500, 'vinegar'), ('Canada', 900, 'gravy'))
        c(country, size, favourite),
    range(size) o(n),
    unnest(['chips', 'mayonnaise', 'vinegar', 'gravy', 'cola', 'salad']) i(item)
WHERE md5_number_lower(item || country || n) % 100 < CASE
    WHEN item = 'chips' THEN 50
    WHEN item = favourite AND md5_number_lower('chips' || country || n) % 100 < 50 THEN 80
    ELSE 15
END;

-- Each partition is mined as if it were the whole table, so 20% is of that country's orders.
MINE RULE
SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD, SUPPORT, CONFIDENCE, GROUP_COUNT
WHERE BODY.item = 'chips'
FROM orders PARTITION BY country GROUP BY order_id
EXTRACTING RULES WITH SUPPORT: 20%, CONFIDENCE: 60%;
