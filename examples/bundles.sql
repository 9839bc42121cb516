-- Which bundles earn most?   minerule -f examples/bundles.sql

-- Half of the invoices hold bread and butter. One in twenty holds a tent, mostly with a mat.
CREATE TABLE sales AS
SELECT invoice, sku, price, 1 + (md5_number_lower('quantity' || sku || invoice) % 2)::INTEGER AS quantity
FROM range(2000) i(invoice),
    (VALUES ('bread', 2.50), ('butter', 3.20), ('tent', 180.00), ('mat', 35.00), ('map', 9.90)) p(sku, price)
WHERE CASE sku
    WHEN 'tent' THEN invoice % 20 = 0
    WHEN 'mat' THEN invoice % 20 = 0 AND invoice % 100 > 0
    WHEN 'map' THEN invoice % 7 = 0
    ELSE md5_number_lower('breakfast' || invoice) % 2 = 0
END;

-- TOTAL sums the bundle's own lines, in the invoices that hold all of it.
MINE ITEMSETS
SELECT 2..2 sku AS ITEMSET, COUNT, TOTAL(quantity * price) AS revenue
FROM sales GROUP BY invoice
EXTRACTING TOP 20 BY revenue ITEMSETS WITH SUPPORT: 1%;
