CREATE TABLE results (query STRING, id STRING, `result` STRING)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:results.db', 'table-name' = 'results');
CREATE TABLE totals (k INT, total BIGINT)
WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:results.db', 'table-name' = 'totals');

SELECT * FROM results;
SELECT 'totals', * FROM totals;
