-- SQL's operators that wait for time, in a zone whose offset is not a whole hour.
SET 'table.local-time-zone' = 'Asia/Kolkata';
SET 'stormcql.checkpoint.uri' = 'store';
SET 'parallelism.default' = '2';

CREATE TABLE s (k INT, n BIGINT, name STRING, ts TIMESTAMP(3), pt AS PROCTIME(),
    WATERMARK FOR ts AS ts - INTERVAL '2' SECOND)
WITH ('connector' = 'filesystem', 'path' = 'events.csv', 'format' = 'csv',
    'follow' = '${env:RELEASED_SLOWLY:-false}', 'scan.parallelism' = '1');
CREATE TABLE cities (id INT, city STRING)
WITH ('connector' = 'filesystem', 'path' = 'cities.csv', 'format' = 'csv');
CREATE TABLE results (query STRING, `result` STRING)
WITH ('connector' = 'filesystem', 'path' = 'results', 'format' = 'csv', 'sink.parallelism' = '1');

CREATE VIEW tumbled AS SELECT * FROM TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '20' SECOND);
CREATE VIEW versions AS SELECT k, name, ts FROM s WHERE MOD(n, 3) = 0
    QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1;

INSERT INTO results SELECT 'hop', CAST((window_end, k, COUNT(*), SUM(n), MAX(name)) AS STRING)
    FROM HOP(TABLE s, DESCRIPTOR(ts), INTERVAL '8' SECOND, INTERVAL '24' SECOND)
    GROUP BY window_start, window_end, k;
INSERT INTO results SELECT 'cumulate', CAST((window_end, COUNT(DISTINCT k), LISTAGG(name)) AS STRING)
    FROM CUMULATE(TABLE s, DESCRIPTOR(ts), INTERVAL '4' SECOND, INTERVAL '20' SECOND)
    GROUP BY window_start, window_end;
INSERT INTO results SELECT 'attached windows', CAST((window_end, SUM(n)) AS STRING)
    FROM (SELECT * FROM tumbled WHERE k = 0 UNION ALL SELECT * FROM tumbled WHERE n > 50)
    GROUP BY window_start, window_end;
INSERT INTO results SELECT 'session', CAST((window_start, k, SUM(n)) AS STRING)
    FROM SESSION(TABLE s PARTITION BY k, DESCRIPTOR(ts), INTERVAL '6' SECOND)
    GROUP BY window_start, window_end, k;
INSERT INTO results SELECT 'session rows', CAST((window_start, name) AS STRING)
    FROM SESSION(TABLE s PARTITION BY k, DESCRIPTOR(ts), INTERVAL '5' SECOND);
INSERT INTO results SELECT 'top', name FROM tumbled
    QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end, k ORDER BY n DESC) <= 2;
INSERT INTO results SELECT 'window join', CAST((a.name, b.name) AS STRING)
    FROM (SELECT * FROM tumbled WHERE MOD(n, 3) = 0) a FULL JOIN (SELECT * FROM tumbled WHERE MOD(n, 3) = 1) b
    ON a.k = b.k AND a.window_start = b.window_start AND a.window_end = b.window_end;
INSERT INTO results SELECT 'interval join', CAST((a.name, b.name) AS STRING)
    FROM s a LEFT JOIN s b ON a.k = b.k AND b.ts BETWEEN a.ts - INTERVAL '4' SECOND AND a.ts + INTERVAL '3' SECOND
    AND a.n < b.n;
INSERT INTO results SELECT 'temporal join', CAST((s.name, v.name) AS STRING)
    FROM s LEFT JOIN versions FOR SYSTEM_TIME AS OF s.ts AS v ON s.k = v.k;
INSERT INTO results SELECT 'over', CAST((name, LAG(n, 2) OVER w, SUM(n) OVER w) AS STRING)
    FROM s WINDOW w AS (PARTITION BY k ORDER BY ts);
INSERT INTO results SELECT 'over range', CAST((name, MIN(n) OVER w, COUNT(*) OVER w) AS STRING)
    FROM s WINDOW w AS (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '9' SECOND PRECEDING AND CURRENT ROW);
INSERT INTO results SELECT 'first', name FROM s
    QUALIFY ROW_NUMBER() OVER (PARTITION BY MOD(n, 20) ORDER BY ts) = 1;
INSERT INTO results SELECT 'match', CAST((k, number, names, earlier, late) AS STRING) FROM s MATCH_RECOGNIZE (
    PARTITION BY k ORDER BY ts
    MEASURES MATCH_NUMBER() AS number, LISTAGG(name) AS names, PREV(A.n) AS earlier, MATCH_TIMED_OUT() AS late
    ONE ROW PER MATCH WITH TIMED OUT MATCHES AFTER MATCH SKIP PAST LAST ROW
    PATTERN (A X*? B) WITHIN INTERVAL '12' SECOND
    DEFINE B AS B.n > A.n + 10);
INSERT INTO results SELECT 'lookup', CAST((s.name, part) AS STRING)
    FROM s JOIN cities FOR SYSTEM_TIME AS OF s.pt AS c ON c.id = s.k CROSS JOIN UNNEST(SPLIT(c.city, ' ')) AS t (part);
