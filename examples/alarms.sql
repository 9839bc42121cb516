-- Which alarms go off in the same five minutes?   minerule -f examples/alarms.sql

-- A month of alarms: 3,000 at random, and 120 fan failures, each followed by overheating.
CREATE TABLE alarms AS
WITH moments AS (
    SELECT range AS n, 'rack ' || range % 4 AS rack,
        TIMESTAMP '2025-06-01' + to_seconds(md5_number_lower('at' || range) % 2592000) AS raised
    FROM range(3120)
)
SELECT rack, raised, ['link down', 'disk slow', 'door open', 'login failed', 'overheating'][1 + n % 5] AS alarm
FROM moments WHERE n >= 120
UNION ALL
SELECT rack, raised, 'fan failure' FROM moments WHERE n < 120
UNION ALL
SELECT rack, raised + INTERVAL 40 SECONDS, 'overheating' FROM moments WHERE n < 120;

-- A group is one rack in one five-minute slot, so support and confidence count slots, not alarms.
-- Two alarms on either side of a slot's edge are not together, which keeps confidence below 1.
MINE RULE
SELECT DISTINCT 1..n alarm AS BODY, 1..1 alarm AS HEAD, COUNT, CONFIDENCE, LIFT
FROM alarms GROUP BY rack, time_bucket(INTERVAL 5 MINUTES, raised)
EXTRACTING RULES WITH SUPPORT: 20 GROUPS, CONFIDENCE: 50%;
