-- Who earns a high income?   minerule -f examples/census.sql

-- 4,000 people, one to a row. Graduates of 40 and over mostly earn well; the region plays no part.
CREATE TABLE people AS
SELECT range AS id,
    (20 + md5_number_lower('age' || id) % 45)::INTEGER AS age,
    ['school', 'trade', 'degree'][1 + (md5_number_lower('education' || id) % 3)::INTEGER] AS education,
    ['north', 'south'][1 + (md5_number_lower('region' || id) % 2)::INTEGER] AS region,
    if(md5_number_lower('income' || id) % 100 < if(education = 'degree' AND age >= 40, 85, 15),
        'high', 'low') AS income
FROM range(4000);

-- Without GROUP BY each row is a group, and COLUMNS makes an item of each column's value.
MINE RULE
SELECT DISTINCT 1..2 COLUMNS(age, education, region) AS BODY, 1..1 COLUMNS(income) AS HEAD
FROM people
DISCRETIZE age AT (30, 40)
EXTRACTING RULES WITH SUPPORT: 5%, CONFIDENCE: 70%, LIFT: 1.5;
