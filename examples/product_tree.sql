-- A habit that no single product shows.   minerule -f examples/product_tree.sql

CREATE TABLE products AS
SELECT unnest(items) AS item, category
FROM (VALUES
    (['merlot', 'rioja', 'chianti', 'malbec'], 'wine'),
    (['brie', 'gouda', 'stilton', 'comte'], 'cheese'),
    (['soap', 'sponges', 'bleach', 'bin bags'], 'cleaning'),
    (['apples', 'pears', 'plums', 'grapes'], 'fruit')
) t(items, category);

-- Of 2,000 receipts, those with any wine mostly have some cheese.
CREATE TABLE sales AS
SELECT receipt, item
FROM range(2000) r(receipt), products
WHERE md5_number_lower(category || receipt) % 100 < CASE
    WHEN category = 'cheese' AND md5_number_lower('wine' || receipt) % 100 < 20 THEN 80
    WHEN category = 'wine' THEN 20
    ELSE 25
END
QUALIFY row_number() OVER (PARTITION BY receipt, category ORDER BY md5(item || receipt)) = 1;

-- No one wine and one cheese reach the support. Rules may cross levels, and INTEREST drops those
-- such as "item=merlot => category=cheese", which say no more than the rule for all wine.
MINE RULE
SELECT DISTINCT 1..1 item AS BODY, 1..1 item AS HEAD
FROM sales GROUP BY receipt
USING HIERARCHY products(item, category)
EXTRACTING RULES WITH SUPPORT: 3%, CONFIDENCE: 60%, INTEREST: 1.3;
