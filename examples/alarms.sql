-- When an alarm fires, how often does a failure follow, and how soon?   minerule -f examples/alarms.sql

-- A month of alarms on four racks: 30,000 at random, of which 100 are fan alarms and 1,000 failures.
-- A further failure follows six in ten fan alarms, after two to eight minutes.
CREATE TABLE alarms AS
WITH moments AS (
    SELECT range AS n, 'rack ' || md5_number_lower('rack' || range) % 4 AS rack,
        TIMESTAMP '2025-06-01' + to_seconds(md5_number_lower('at' || range) % 2592000) AS raised,
        CASE WHEN n < 100 THEN 'fan slow' WHEN n < 1100 THEN 'FAIL'
            ELSE ['link down', 'disk slow', 'door open', 'login failed'][1 + n % 4] END AS alarm
    FROM range(30000)
)
SELECT rack, raised, alarm FROM moments
UNION ALL
SELECT rack, raised + to_minutes(2 + n % 7), 'FAIL' FROM moments WHERE n < 60;

-- Each rack's alarms are one sequence. Confidence counts alarms, not racks: every rack has had every
-- alarm before some failure. A lift near 1 says that a failure follows no more often than usual.
MINE RULE
SELECT 1..1 alarm AS BODY, alarm AS HEAD, COUNT, CONFIDENCE, LIFT, MEDIAN_GAP
WHERE HEAD.alarm = 'FAIL'
FROM alarms GROUP BY rack SEQUENCE BY raised WITHIN INTERVAL 10 MINUTE
EXTRACTING RULES WITH SUPPORT: 20 EVENTS;
