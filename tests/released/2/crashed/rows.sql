SET 'table.local-time-zone' = 'UTC';

CREATE TABLE results (source STRING, name STRING) WITH ('connector' = 'filesystem', 'path' = 'results', 'format' = 'csv');
CREATE TABLE lake (name STRING, k INT, n BIGINT, f FLOAT, x DOUBLE, d DECIMAL(9, 3), ok BOOLEAN, bin BYTES,
    dt DATE, tm TIME, ts TIMESTAMP(3), list ARRAY<INT>, dict MAP<STRING, BIGINT>, pair ROW<a INT, b STRING>)
WITH ('connector' = 'filesystem', 'path' = 'lake', 'format' = 'parquet');
CREATE TABLE folders (name STRING, since STRING) PARTITIONED BY (since)
WITH ('connector' = 'filesystem', 'path' = 'folders', 'format' = 'csv');
CREATE TABLE ledger WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:ledger.db', 'table-name' = 'ledger')
LIKE lake (EXCLUDING OPTIONS);
CREATE TABLE audit (name STRING) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:audit.db', 'table-name' = 'audit');
CREATE TABLE odd (id BIGINT, total BIGINT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:odd.db', 'table-name' = 'odd');

SELECT * FROM results;
SELECT 'lake', * FROM lake;
SELECT 'folders', * FROM folders;
SELECT 'ledger', * FROM ledger;
SELECT 'audit', * FROM audit;
SELECT 'odd', * FROM odd;
