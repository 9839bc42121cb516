-- A year of a grocery shop: sales(receipt, day, item, price).
-- Each receipt is one errand, such as a pasta dinner, plus staples and whatever caught the eye.

-- A number in [0, 1) that its text fixes, so that every run sees the same shop.
CREATE OR REPLACE MACRO chance(seed) AS (md5_number_lower(seed) % 10000) / 10000;

CREATE OR REPLACE TABLE products AS
FROM (VALUES
    -- item, price, the errand it belongs to, its chance on that errand, its chance on any other
    ('spaghetti',      1.29, 'pasta',     0.85, 0.020),
    ('tomato sauce',   1.89, 'pasta',     0.75, 0.030),
    ('parmesan',       3.99, 'pasta',     0.50, 0.010),
    ('red wine',       7.49, 'pasta',     0.30, 0.050),
    ('tortillas',      1.99, 'tacos',     0.85, 0.010),
    ('salsa',          2.29, 'tacos',     0.70, 0.020),
    ('avocados',       2.79, 'tacos',     0.55, 0.050),
    ('minced beef',    4.99, 'tacos',     0.60, 0.060),
    ('flour',          0.99, 'baking',    0.80, 0.010),
    ('sugar',          1.19, 'baking',    0.65, 0.030),
    ('butter',         2.49, 'baking',    0.70, 0.090),
    ('eggs',           2.99, 'baking',    0.75, 0.160),
    ('charcoal',       5.99, 'barbecue',  0.55, 0.002),
    ('sausages',       3.79, 'barbecue',  0.85, 0.050),
    ('buns',           1.49, 'barbecue',  0.70, 0.020),
    ('beer',           6.49, 'barbecue',  0.65, 0.100),
    ('cereal',         3.29, 'breakfast', 0.65, 0.020),
    ('milk',           1.09, 'breakfast', 0.85, 0.250),
    ('orange juice',   2.59, 'breakfast', 0.45, 0.060),
    ('coffee',         5.49, 'breakfast', 0.40, 0.080),
    ('nappies',        8.99, 'baby',      0.80, 0.004),
    ('baby wipes',     1.79, 'baby',      0.70, 0.008),
    ('bread',          1.99, NULL,        NULL, 0.330),
    ('bananas',        1.39, NULL,        NULL, 0.240),
    ('apples',         2.19, NULL,        NULL, 0.150),
    ('chocolate',      1.59, NULL,        NULL, 0.130),
    ('washing powder', 6.99, NULL,        NULL, 0.040)
) t(item, price, errand, on_errand, otherwise);

CREATE OR REPLACE TABLE sales AS
WITH receipts AS (
    SELECT range AS receipt, DATE '2025-01-01' + (range * 365 // 8000)::INTEGER AS day,
        CASE WHEN month(day) BETWEEN 5 AND 8 AND chance('sun' || receipt) < 0.2 THEN 'barbecue'
            ELSE ['pasta', 'pasta', 'breakfast', 'breakfast', 'tacos', 'baking', 'baby',
                  'top-up', 'top-up', 'top-up'][1 + floor(10 * chance('errand' || receipt))::INTEGER]
        END AS errand
    FROM range(8000)
)
SELECT receipt, day, item, price
FROM receipts, products
WHERE chance(item || receipt) < if(receipts.errand = products.errand, on_errand, otherwise);
