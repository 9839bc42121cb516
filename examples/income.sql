-- Which few rules predict income, and how well?   minerule -f examples/income.sql

-- Graduates of 40 and over mostly earn well, and so do those who work 55 hours or more.
CREATE TABLE people AS
SELECT range AS id,
    (20 + md5_number_lower('age' || id) % 45)::INTEGER AS age,
    (20 + md5_number_lower('hours' || id) % 40)::INTEGER AS hours,
    ['school', 'trade', 'degree'][1 + (md5_number_lower('education' || id) % 3)::INTEGER] AS education,
    if(md5_number_lower('income' || id) % 100
        < if(education = 'degree' AND age >= 40 OR hours >= 55, 90, 10), 'high', 'low') AS income
FROM range(5000);

-- Every fifth person is held out, to test the list on.
MINE RULE model AS
SELECT 1..3 COLUMNS(* EXCLUDE (id, income)) AS BODY, income AS HEAD, CONFIDENCE
FROM people WHERE id % 5 < 4 DISCRETIZE age, hours BY income
EXTRACTING TOP 10 COVERING RULES WITH SUPPORT: 1%;

CREATE TABLE tested AS
SELECT income, prediction
FROM (APPLY RULES model TO COLUMNS(* EXCLUDE (id, income)) FROM people WHERE id % 5 = 4 GROUP BY id
      RETURNING PREDICTIONS)
JOIN people USING (id);

-- The confusion matrix, and then the accuracy.
PIVOT tested ON prediction IN ('high', 'low') USING count(*) ORDER BY income;
SELECT avg((prediction = income)::INTEGER) AS accuracy FROM tested;
