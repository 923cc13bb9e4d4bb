-- CQL's windows and joins, lookups and user code.
SET streaming.operator.timezone = 'UTC';
SET stormcql.checkpoint.uri = 'store';
SET streaming.common.parallel.number = 2;

ADD FILE 'user.py';
CREATE FUNCTION digit(LONG) RETURNS LONG LANGUAGE PROCESS AS 'python3 user.py function';
CREATE OPERATOR twice LANGUAGE MULTILANG AS 'python3 user.py bolt' INPUT (n LONG) OUTPUT (n LONG);
CREATE DATASOURCE db SOURCE RDBDataSource PROPERTIES (url = 'jdbc:sqlite:cities.db');

CREATE INPUT STREAM s (k INT, n LONG, name STRING, at TIMESTAMP) WATERMARK at DELAY 2 SECONDS
    SOURCE FileInput PROPERTIES (path = 'events.csv', follow = '${env:RELEASED_SLOWLY:-false}') PARALLEL 1;
CREATE OUTPUT STREAM results (query STRING, result STRING) SERDE CsvSerDe
    SINK FileOutput PROPERTIES (path = 'results') PARALLEL 1;

INSERT INTO results SELECT /*+ STATE('unbounded') */ 'unbounded', tostring(ROW(k, count(*), sum(digit(n))))
    FROM s[RANGE UNBOUNDED] GROUP BY k;
INSERT INTO results SELECT /*+ STATE('rows') */ 'rows', tostring(ROW(name, previous(2, n), max(n)))
    FROM s[ROWS 4 SLIDE PARTITION BY k] GROUP BY k;
INSERT INTO results SELECT /*+ STATE('batch') */ 'batch', tostring(ROW(k, sum(n)))
    FROM s[ROWS 4 BATCH PARTITION BY k] GROUP BY k;
INSERT INTO results SELECT /*+ STATE('trigger-batch') */ 'trigger batch', tostring(sum(n))
    FROM s[RANGE 7 SECONDS BATCH TRIGGER BY at];
INSERT INTO results SELECT /*+ STATE('trigger') */ 'trigger', tostring(sum(n))
    FROM s[RANGE 5 SECONDS TRIGGER BY at];
INSERT INTO results SELECT /*+ STATE('sorted') */ 'sorted', name
    FROM s[ROWS 9 SLIDE SORT BY n];
INSERT INTO results SELECT /*+ STATE('range-sorted') */ 'range sorted', name
    FROM s(k = 1)[RANGE 100000 DAYS SORT BY at];
INSERT INTO results SELECT /*+ STATE('today') */ 'today', tostring(sum(n))
    FROM s(k = 3)[RANGE TODAY at];
INSERT INTO results SELECT /*+ STATE('range') */ 'range', tostring(sum(n))
    FROM s[RANGE 100000 DAYS];
INSERT INTO results SELECT /*+ STATE('range-batch') */ 'range batch', tostring(ROW(k, sum(n)))
    FROM s[RANGE 100000 DAYS BATCH] GROUP BY k;
INSERT INTO results SELECT /*+ STATE('first') */ 'first', name
    FROM s[FIRST 10 SECONDS PARTITION BY k];
INSERT INTO results SELECT /*+ STATE('top') */ 'top', name
    FROM s[TUMBLE 20 SECONDS] ORDER BY n DESC LIMIT 4;
INSERT INTO results SELECT /*+ STATE('session') */ 'session', tostring(ROW(name, count(*)))
    FROM s[SESSION 6 SECONDS PARTITION BY k];
INSERT INTO results SELECT /*+ STATE('tumble-join') */ 'tumble join', tostring(ROW(a.k, sum(a.n * b.n)))
    FROM s[TUMBLE 20 SECONDS] a JOIN s[TUMBLE 20 SECONDS] b ON a.k = b.k GROUP BY a.k;
INSERT INTO results SELECT /*+ STATE('within') */ 'within', tostring(ROW(a.name, b.name, c.name))
    FROM s(n % 3 = 0) a LEFT JOIN s(n % 3 = 1) b WITHIN 6 SECONDS ON a.k = b.k
    JOIN s(n % 3 = 2) c WITHIN 6 SECONDS ON a.k = c.k;
INSERT INTO results SELECT /*+ STATE('one-way') */ 'one way', tostring(ROW(count(*), sum(a.n * b.n)))
    FROM s(n % 2 = 0)[ROWS 3 SLIDE] a UNIDIRECTION JOIN s(n % 2 = 1)[FIRST 5 SECONDS PARTITION BY k] b ON a.k = b.k;
INSERT INTO results SELECT /*+ STATE('combine') */ 'combine', a.name || b.name
    FROM s(n % 2 = 0) a, s(n % 2 = 1) b COMBINE (a.k, b.k);
INSERT INTO results SELECT /*+ STATE('answers') */ 'answers', tostring(ROW(sum(c.people), min(c.city)))
    FROM s[ROWS 5 SLIDE] a,
    DATASOURCE db [SCHEMA (city STRING, people INT), QUERY ("select city, people from cities where id = ?", a.k)] c;

INSERT INTO doubled USING OPERATOR twice FROM (SELECT n FROM s WHERE k = 0) PARALLEL 1;
INSERT INTO results SELECT 'operator', tostring(n) FROM doubled;

CREATE INPUT STREAM random (n LONG) SOURCE RandomGen PROPERTIES (
    seed = 2, totalNumber = 20, isSchedule = '${env:RELEASED_SLOWLY:-false}', eventNumPerPeriod = 5, period = 1, timeUnit = 'HOURS');
INSERT INTO results SELECT 'random', tostring(n) FROM random;
