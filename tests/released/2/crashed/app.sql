-- What a crash leaves: sources that are half read, hidden parts, and staged rows that are half published.
SET 'table.local-time-zone' = 'UTC';
SET 'stormcql.checkpoint.uri' = 'store';

CREATE TABLE s (k INT, n BIGINT, name STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'events.csv', 'format' = 'csv', 'follow' = '${env:RELEASED_SLOWLY:-false}');
CREATE TABLE archive (name STRING)
WITH ('connector' = 'filesystem', 'path' = 'archive', 'format' = 'csv', 'follow' = '${env:RELEASED_SLOWLY:-false}');
CREATE TABLE pages (id BIGINT PRIMARY KEY NOT ENFORCED)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:pages.db', 'table-name' = 'pages');

CREATE VIEW typed AS SELECT name, k, n, CAST(n / 4E0 AS FLOAT) AS f, n / 7E0 AS x, CAST(n / 8.0 AS DECIMAL(9, 3)) AS d,
    NULLIF(k, 1) = 0 AS ok, CAST(name AS BYTES) AS bin, CAST(ts AS DATE) AS dt, CAST(ts AS TIME) AS tm, ts,
    ARRAY[k, NULL] AS list, MAP[name, n] AS dict, CAST((k, name) AS ROW<a INT, b STRING>) AS pair
FROM s;

-- Parts that span checkpoints, as text and as rows that wait to be Parquet.
CREATE TABLE results (source STRING, name STRING)
WITH ('connector' = 'filesystem', 'path' = 'results', 'format' = 'csv', 'sink.rolling-policy.rollover-interval' = '1 d');
INSERT INTO results SELECT 'events', name FROM s;
INSERT INTO results SELECT 'archive', name FROM archive;
INSERT INTO results SELECT 'pages', CAST(id AS STRING) FROM pages WHERE MOD(id, 1000) <= 1;
CREATE TABLE lake
WITH ('connector' = 'filesystem', 'path' = 'lake', 'format' = 'parquet', 'sink.rolling-policy.rollover-interval' = '1 d')
AS SELECT * FROM typed WHERE MOD(n, 4) = 0;

-- Closed parts, and folders that wait for their _SUCCESS.
CREATE TABLE folders (name STRING, since STRING) PARTITIONED BY (since)
WITH ('connector' = 'filesystem', 'path' = 'folders', 'format' = 'csv', 'compression' = 'gzip',
    'sink.partition-commit.policy.kind' = 'success-file', 'sink.partition-commit.trigger' = 'partition-time',
    'sink.partition-commit.delay' = '10 s', 'partition.time-extractor.timestamp-pattern' = '2024-02-09 09:00:$since');
INSERT INTO folders SELECT name, LEFT(DATE_FORMAT(ts, 'ss'), 1) || '0' FROM s;

-- Staged rows: written in part, written in full, and changes of which none is written.
CREATE TABLE ledger WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:ledger.db', 'table-name' = 'ledger',
    'sink.delivery-guarantee' = 'exactly-once')
AS SELECT * FROM typed WHERE MOD(n, 3) > 0;
CREATE TABLE audit (name STRING) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:audit.db', 'table-name' = 'audit',
    'sink.delivery-guarantee' = 'exactly-once');
INSERT INTO audit SELECT name FROM s WHERE k = 0;
CREATE TABLE odd (id BIGINT PRIMARY KEY NOT ENFORCED, total BIGINT)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:odd.db', 'table-name' = 'odd');
INSERT INTO odd SELECT MOD(n, 30), SUM(n) FROM s GROUP BY MOD(n, 30) HAVING MOD(COUNT(*), 2) = 1;
