-- The views of each page in each span of time, from one topic to another.
CREATE TABLE views (page STRING, visitor STRING, seen AS PROCTIME()) WITH (
    'connector' = 'kafka', 'properties.bootstrap.servers' = '${env:BROKERS}', 'topic' = 'views',
    'scan.startup.mode' = 'earliest-offset', 'format' = 'csv'
);
CREATE TABLE traffic (page STRING, hits BIGINT) WITH (
    'connector' = 'kafka', 'properties.bootstrap.servers' = '${env:BROKERS}', 'topic' = 'traffic', 'format' = 'csv'
);

INSERT INTO traffic
SELECT page, COUNT(*)
FROM TABLE(TUMBLE(TABLE views, DESCRIPTOR(seen), INTERVAL ${param:seconds:-60} SECOND))
GROUP BY page, window_start, window_end;
