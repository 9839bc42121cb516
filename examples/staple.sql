-- What is left once the item that nearly everyone takes is out of the way?
--     minerule -f examples/staple.sql

-- Nine in ten of 1,000 receipts have a bag. Whoever buys gin mostly buys tonic.
CREATE TABLE sales AS
SELECT receipt, item
FROM range(1000) r(receipt), unnest(['bag', 'gin', 'tonic', 'bread', 'cheese', 'olives']) i(item)
WHERE md5_number_lower(item || receipt) % 100 < CASE
    WHEN item = 'bag' THEN 90
    WHEN item = 'tonic' THEN if(md5_number_lower('gin' || receipt) % 100 < 25, 85, 15)
    ELSE 25
END;

-- Nearly every rule says "... => bag".
MINE RULE with_bag AS
SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD
FROM sales GROUP BY receipt
EXTRACTING RULES WITH SUPPORT: 5%, CONFIDENCE: 75%;

-- A mining condition leaves the bag out, and a receipt with nothing else on it still counts.
-- "FROM sales WHERE item <> 'bag'" would drop those receipts, and so raise every support.
MINE RULE
SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD, COUNT, GROUP_COUNT, CONFIDENCE, LIFT
WHERE BODY.item <> 'bag' AND HEAD.item <> 'bag'
FROM sales GROUP BY receipt
EXTRACTING RULES WITH SUPPORT: 5%, CONFIDENCE: 75%;
