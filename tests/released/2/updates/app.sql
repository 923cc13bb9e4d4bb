-- SQL's results that update, every accumulator, every type as a key and as a column, and state on disk.
SET 'table.local-time-zone' = 'UTC';
SET 'stormcql.checkpoint.uri' = 'store';
SET 'parallelism.default' = '2';
SET 'stormcql.state.memory' = '4 KiB';

CREATE TABLE s (k INT, n BIGINT, name STRING, ts TIMESTAMP(3))
WITH ('connector' = 'filesystem', 'path' = 'events.csv', 'format' = 'csv',
    'follow' = '${env:RELEASED_SLOWLY:-false}', 'scan.parallelism' = '1');
CREATE TABLE changes (id INT, k INT, n BIGINT, name STRING, pt AS PROCTIME())
WITH ('connector' = 'filesystem', 'path' = 'changes.jsonl', 'format' = 'debezium-json',
    'follow' = '${env:RELEASED_SLOWLY:-false}', 'scan.parallelism' = '1');
CREATE TABLE keyed (id INT PRIMARY KEY NOT ENFORCED, k INT, n BIGINT, name STRING)
WITH ('connector' = 'filesystem', 'path' = 'changes.jsonl', 'format' = 'debezium-json',
    'follow' = '${env:RELEASED_SLOWLY:-false}', 'scan.parallelism' = '1');
CREATE TABLE cities (id INT PRIMARY KEY NOT ENFORCED, city STRING)
WITH ('connector' = 'filesystem', 'path' = 'cities.jsonl', 'format' = 'debezium-json', 'scan.parallelism' = '1');

-- The file has each row twice: once before the stop, and once after.
CREATE TABLE typed (
    id INT, again BOOLEAN, tiny TINYINT, small SMALLINT, big BIGINT, f FLOAT, d DOUBLE, amount DECIMAL(38, 3), ok BOOLEAN,
    text STRING, c CHAR(2), v VARCHAR(5), bin BINARY(2), vbin VARBINARY(5), dt DATE, tm TIME(3), ts TIMESTAMP(3), ltz TIMESTAMP_LTZ(3),
    list ARRAY<INT>, dict MAP<STRING, DOUBLE>, bag MULTISET<STRING>, pair ROW<a INT, b ARRAY<STRING>>,
    months AS id * INTERVAL '1' MONTH, millis AS id * INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'typed.jsonl', 'format' = 'json',
    'follow' = '${env:RELEASED_SLOWLY:-false}', 'scan.parallelism' = '1');

CREATE TABLE results (query STRING, id STRING, `result` STRING, PRIMARY KEY (query, id) NOT ENFORCED)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:results.db', 'table-name' = 'results', 'sink.parallelism' = '1');
CREATE TABLE totals (k INT PRIMARY KEY NOT ENFORCED, total BIGINT)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:results.db', 'table-name' = 'totals', 'sink.parallelism' = '1');

CREATE VIEW growing AS SELECT k, n, name, n / 7E0 AS x, CAST(n / 8.0 AS DECIMAL(9, 3)) AS d FROM s;
CREATE VIEW changing AS SELECT k, n, name, n / 7E0 AS x, CAST(n / 8.0 AS DECIMAL(9, 3)) AS d FROM changes;

INSERT INTO totals SELECT /*+ STATE_TTL('keyed' = '100000 d') */ k, SUM(n) FROM keyed GROUP BY k;

INSERT INTO results
SELECT 'accumulators', CAST(k AS STRING), CAST((
    COUNT(*), COUNT(name), COUNT(DISTINCT MOD(n, 9)), SUM(n), SUM(x), SUM(d), AVG(n), AVG(DISTINCT x), MIN(name), MAX(x),
    min_by(name, n), max_by(name, n), FIRST_VALUE(name), LAST_VALUE(name) FILTER (WHERE name < 'c'),
    STDDEV(x), VARIANCE(x), STDDEV_POP(x), VAR_POP(x), PERCENTILE(n, 0.5), approx_percentile(n, 0.5), approx_count_distinct(name),
    ARRAY_AGG(n), LISTAGG(DISTINCT LEFT(name, 1)), COLLECT(MOD(n, 3))) AS STRING)
FROM growing GROUP BY k
UNION ALL
SELECT 'accumulators that rows leave', CAST(k AS STRING), CAST((
    COUNT(*), COUNT(name), COUNT(DISTINCT MOD(n, 9)), SUM(n), SUM(x), SUM(d), AVG(n), AVG(DISTINCT x), MIN(name), MAX(x),
    min_by(name, n), max_by(name, n), FIRST_VALUE(name), LAST_VALUE(name) FILTER (WHERE name < 'c'),
    STDDEV(x), PERCENTILE(n, 0.5), approx_percentile(n, 0.5), approx_count_distinct(name),
    ARRAY_AGG(n), LISTAGG(DISTINCT LEFT(name, 1)), COLLECT(MOD(n, 3))) AS STRING)
FROM changing GROUP BY k
UNION ALL
SELECT 'keys', CAST(MIN(id) AS STRING), CAST(COUNT(*) AS STRING) FROM typed
GROUP BY tiny, small, big, f, d, amount, ok, text, c, v, bin, vbin, dt, tm, ts, ltz, list, dict, bag, pair, months, millis, NULL
UNION ALL
SELECT 'columns', CAST(id AS STRING), CAST((
    tiny, small, big, f, d, amount, ok, text, c, v, hex(bin), hex(vbin), dt, tm, ts, ltz, list, dict, bag, pair,
    CAST(months AS INT), CAST(millis AS BIGINT)) AS STRING)
FROM typed WHERE NOT again AND id IN (SELECT id FROM typed WHERE again)
UNION ALL
SELECT 'join', a.name, CAST(b.id AS STRING) FROM s a LEFT JOIN keyed b ON a.n = b.n WHERE a.k < 2
UNION ALL
SELECT 'top', name, CAST(place AS STRING)
FROM (SELECT name, ROW_NUMBER() OVER (PARTITION BY k ORDER BY n DESC) AS place FROM s) WHERE place <= 3
UNION ALL
SELECT 'top of changes', name, CAST(place AS STRING)
FROM (SELECT name, RANK() OVER (PARTITION BY k ORDER BY n / 10) AS place FROM keyed) WHERE place <= 3
UNION ALL
SELECT 'best', CAST(k AS STRING), name FROM s QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY n) = 1
UNION ALL
SELECT 'temporal join', name, city FROM changes JOIN cities FOR SYSTEM_TIME AS OF changes.pt ON changes.k = cities.id;
