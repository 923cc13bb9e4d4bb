//! Failures change no table that an updating query leaves, though they change its way there.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::memory_files::MemoryFiles;
use super::tests::{application, resized, run, seeds};
use crate::cli::script::{Overrides, compile_quietly};
use crate::descriptor::Descriptor;
use crate::engine::host::Mode;
use crate::value::{RowKind, Value};

/// Each row of `p` and `q` is updated several times, and mostly gets another `k` then. So the
/// halves of an update go through different tasks.
const TABLES: &str = "
    SET 'stormcql.checkpoint.interval' = '500ms'; SET 'stormcql.checkpoint.timeout' = '1s';
    SET 'stormcql.batchBytes' = '40';
    CREATE TABLE a (k INT, v BIGINT, ts BIGINT) WITH ('connector' = 'datagen');
    CREATE TABLE b (k INT, v BIGINT, ts BIGINT) WITH ('connector' = 'datagen');
    CREATE TABLE changes (id BIGINT, x BIGINT, y BIGINT) WITH ('connector' = 'print');
    CREATE TABLE upserts (id BIGINT, x BIGINT, y BIGINT, PRIMARY KEY (id) NOT ENFORCED)
        WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:unopened', 'table-name' = 't');
    CREATE TABLE timed (k INT, v BIGINT, ts BIGINT, t AS TO_TIMESTAMP_LTZ(ts, 3), now AS PROCTIME(),
        WATERMARK FOR t AS t - INTERVAL '1' SECOND) WITH ('connector' = 'datagen');
    CREATE TABLE history LIKE timed;
    CREATE VIEW versions AS SELECT k, v, t FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY t DESC) AS n FROM history) WHERE n = 1;
    CREATE VIEW p AS SELECT id, k, v FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY v DESC) AS n
        FROM (SELECT v % 23 AS id, k, v FROM a)) WHERE n = 1;
    CREATE VIEW q AS SELECT v % 17 AS id, MAX(v) % 7 AS k, SUM(ts) AS v FROM b GROUP BY v % 17;";

/// In the end, the first column is unique wherever it is the key of `upserts`.
const QUERIES: [&str; 12] = [
    "changes SELECT k, MIN(v), COUNT(DISTINCT v % 4) FROM p GROUP BY k",
    "changes SELECT p.id, q.id, q.v FROM p FULL JOIN q ON p.k = q.k AND p.id > q.id",
    "upserts SELECT p.id, p.v, t.v FROM p LEFT JOIN (SELECT k, SUM(v) AS v FROM q GROUP BY k) t ON p.k = t.k",
    "upserts SELECT id, k, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY v) AS n FROM p) WHERE n <= 3",
    "upserts SELECT v, k, n FROM (SELECT *, RANK() OVER (PARTITION BY k ORDER BY ts / 500 DESC) AS n FROM a) WHERE n <= 4",
    "changes SELECT id, k, v FROM q WHERE k NOT IN (SELECT k FROM p WHERE id < 3) OR v > (SELECT AVG(v) FROM q)",
    "changes SELECT a.v, b.v, b.k FROM a JOIN b ON a.v = b.v * 2 EXCEPT SELECT v, v / 2, CAST(k AS INT) FROM p",
    // In each of these, three stages share their tasks.
    "changes SELECT a.v, COUNT(*), MAX(c.v) FROM a JOIN b ON a.v = b.v LEFT JOIN b c ON c.v = a.v AND c.k > 1 GROUP BY a.v",
    "changes SELECT p.id, MAX(p.v), SUM(b.v) FROM p JOIN b ON p.id = b.v % 23 GROUP BY p.id",
    "changes SELECT x.v, y.v, y.k FROM timed x LEFT JOIN versions FOR SYSTEM_TIME AS OF x.t y ON (x.k + 1) % 5 = y.k",
    // The stream is held back until the table's source has ended, or else it waits in the join.
    "changes SELECT x.v, q.v, q.k FROM timed x LEFT JOIN q FOR SYSTEM_TIME AS OF x.now ON x.v % 17 = q.id",
    "changes SELECT x.v, y.v, y.k FROM history x JOIN versions FOR SYSTEM_TIME AS OF x.now y ON x.k = y.k",
];

fn compile(query: &str) -> Descriptor {
    let script = format!("{TABLES} INSERT INTO {query};");
    compile_quietly("simulated", &script, &[], &Overrides::default())
        .unwrap_or_else(|why| panic!("{why}"))
}

/// The table that the published changes leave: rows with their counts, by the sink's key.
fn final_table(
    descriptor: Descriptor,
    seed: Option<u64>,
) -> Result<BTreeMap<String, (String, i64)>> {
    let files = seed.map(|_| MemoryFiles::default());
    let mut table = BTreeMap::new();
    for change in run(application(descriptor, "run", Mode::Normal, files.as_ref()), seed, None)? {
        let (row, kind) = change.rsplit_once(',').unwrap();
        let is_upsert = row.starts_with("upserts");
        let key = if is_upsert { row.split(',').next().unwrap() } else { row };
        let (_, count) = table.remove(key).unwrap_or_default();
        let count = match RowKind::of(&Value::Int(kind.parse()?)).adds() {
            true if is_upsert => 1,
            true => count + 1,
            // Staged changes are netted, so a key may be deleted that was never written.
            false if is_upsert && files.is_some() => 0,
            false => count - 1,
        };
        ensure!(count >= 0, "it retracts {row}, which is not there");
        table.extend((count > 0).then(|| (key.to_string(), (row.to_string(), count))));
    }
    Ok(table)
}

#[test]
fn faults_change_no_final_table() {
    let baselines = QUERIES.map(compile).map(|descriptor| {
        let table = final_table(descriptor.clone(), None).unwrap();
        assert!(table.len() >= 5, "{table:?}");
        (descriptor, table)
    });
    let check = |seed: u64| {
        let (descriptor, expected) = &baselines[seed as usize % QUERIES.len()];
        let table = final_table(resized(descriptor, seed), Some(seed))?;
        ensure!(table == *expected, "it gives {table:?} for {expected:?}");
        Ok(())
    };
    let failure = |seed| check(seed).err().map(|why| format!("seed {seed}: {why:#}"));
    let failures: Vec<String> = seeds(0..30).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
