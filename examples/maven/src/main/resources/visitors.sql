-- How many people have seen each page. A view that the spout replays does not count twice.
SET 'stormcql.checkpoint.interval' = '1 s';

CREATE TABLE views (page STRING, visitor STRING) WITH ('connector' = 'StormTuples');
CREATE TABLE totals (page STRING, visitors BIGINT) WITH ('connector' = 'StormTuples');

INSERT INTO totals SELECT page, COUNT(DISTINCT visitor) FROM views GROUP BY page;
