-- 5,000 payments, each of which reaches a table without a key once, however often the run is killed.
--
--   sqlite3 /tmp/ledger.db "
--     CREATE TABLE ledger (id INT, account INT, amount INT);
--     CREATE TABLE balances (account INT PRIMARY KEY, balance INT)"
--   timeout -s KILL 3 stormcql run examples/exactly_once.sql --engine direct
--   stormcql run examples/exactly_once.sql --engine direct
--   sqlite3 /tmp/ledger.db "SELECT count(*), count(DISTINCT id) FROM ledger"

SET 'execution.checkpointing.dir' = '${env:CHECKPOINTS:-/tmp/stormcql-checkpoints}';
SET 'execution.checkpointing.interval' = '1 s';

CREATE TABLE payments (id INT, account INT, amount INT) WITH (
    'connector' = 'datagen', 'rows-per-second' = '1000',
    'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '5000',
    'fields.account.min' = '1', 'fields.account.max' = '20',
    'fields.amount.min' = '-100', 'fields.amount.max' = '100'
);

CREATE TABLE ledger (id INT, account INT, amount INT) WITH (
    'connector' = 'jdbc', 'url' = 'jdbc:sqlite:${env:DATABASE:-/tmp/ledger.db}',
    'table-name' = 'ledger', 'sink.delivery-guarantee' = 'exactly-once'
);

CREATE TABLE balances (account INT PRIMARY KEY NOT ENFORCED, balance INT) WITH (
    'connector' = 'jdbc', 'url' = 'jdbc:sqlite:${env:DATABASE:-/tmp/ledger.db}',
    'table-name' = 'balances', 'sink.delivery-guarantee' = 'exactly-once'
);

INSERT INTO ledger SELECT * FROM payments;
INSERT INTO balances SELECT account, SUM(amount) FROM payments GROUP BY account;
