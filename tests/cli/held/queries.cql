SELECT k, sum(v) FROM a GROUP BY k;
SELECT k, v FROM a[FIRST 10 MINUTES PARTITION BY k];
SELECT k, sum(v), previous(1, v) FROM a[ROWS 3 SLIDE PARTITION BY k] GROUP BY k; -- stays in memory
SELECT k, max(v) FROM a[RANGE 10 MINUTES SLIDE] GROUP BY k; -- stays in memory
SELECT k, sum(v) FROM a[RANGE 10 MINUTES BATCH] GROUP BY k;
SELECT k, sum(v) FROM a[ROWS 5 BATCH PARTITION BY k] GROUP BY k; -- stays in memory
SELECT k, v FROM a[ROWS 5 BATCH PARTITION BY k]; -- stays in memory
SELECT k, v FROM a[HOP 10 MINUTES EVERY 1 MINUTE];
SELECT k, v FROM a[HOP 10 MINUTES EVERY 1 MINUTE] ORDER BY v % 5 LIMIT 3000;
SELECT k, count(*), window_start(), window_end() FROM a[SESSION 5 MINUTES] WHERE v > 20 GROUP BY k;
SELECT v % 2, count(*), window_start(), window_end() FROM a[SESSION 5 MINUTES PARTITION BY k] WHERE v > 40 GROUP BY v % 2;
SELECT k, v, previous(1, v) FROM a[SESSION 5 MINUTES PARTITION BY k];
SELECT a.k, a.v, b.v FROM a[HOP 10 MINUTES EVERY 1 MINUTE] JOIN b[HOP 10 MINUTES EVERY 1 MINUTE] ON a.k = b.k;
SELECT a.k, sum(b.v) FROM a JOIN b WITHIN 5 MINUTES ON a.k = b.k GROUP BY a.k;
SELECT a.k, sum(b.v) FROM a[ROWS 3 SLIDE PARTITION BY k] UNIDIRECTION JOIN b[ROWS 3 SLIDE PARTITION BY k] ON a.k = b.k GROUP BY a.k; -- stays in memory
SELECT a.k, a.v, b.v FROM a, b COMBINE (a.k, b.k + 1000 * (b.v % 2));
