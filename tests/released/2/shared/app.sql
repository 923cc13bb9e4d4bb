-- Two joins with one key, of which the second has a named state, and a sink that is chained to its source.
SET 'stormcql.checkpoint.uri' = 'store';
SET 'stormcql.chaining' = 'true';
SET 'parallelism.default' = '2';

CREATE TABLE events (k INT, step INT, n INT) WITH ('connector' = 'filesystem', 'path' = 'events.csv', 'format' = 'csv');
CREATE TABLE results (k INT, a INT, b INT, c INT) WITH ('connector' = 'filesystem', 'path' = 'results', 'format' = 'csv');
CREATE TABLE ignored (n INT) WITH ('connector' = 'blackhole');
CREATE VIEW pairs AS SELECT a.k, a.n AS a, b.n AS b FROM events a JOIN events b ON a.k = b.k WHERE a.step = 0 AND b.step = 1;

INSERT INTO results SELECT /*+ STATE('triples') */ p.k, p.a, p.b, c.n FROM pairs p JOIN events c ON c.k = p.k WHERE c.step = 2;
INSERT INTO ignored SELECT n FROM events;
