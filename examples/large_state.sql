-- How many visitors came once, and how many twice? That takes a count for each visitor, of which
-- only 1 MiB is kept in memory. From the repository's root:
--
--     stormcql run examples/large_state.sql --engine direct --profile
SET 'stormcql.state.memory' = '1 MiB';

CREATE TABLE visits (id BIGINT, visitor AS MOD(id, 100000)) WITH (
    'connector' = 'datagen', 'rows-per-second' = '10000000',
    'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '120000'
);

SELECT times, COUNT(*) AS visitors
FROM (SELECT visitor, COUNT(*) AS times FROM visits GROUP BY visitor)
GROUP BY times;
