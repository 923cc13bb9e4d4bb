//! SQL's windows, OVER and interval joins give what naive recomputation gives, on seeded rows that
//! are out of order, sometimes late, and in several partitions.
//!
//! A failure names its seed. `STORMCQL_WINDOW_SEEDS=500` tries more of them.

mod model;
mod state;

use std::fs;

use fastrand::Rng;

use crate::folder::Folder;
use crate::support::app::{finished_rows, sorted};
use model::{Query, Row};

/// Times are whole seconds, so that rows often share one, or lie on a window's edge.
const DELAY: i64 = 6;
const PARTITIONS: i64 = 3;
/// The values in a result, which NULLs make up.
const WIDTH: usize = 7;

/// Writes a table's files. Rows of one time share a partition, so that they have an order.
fn random_rows(folder: &Folder, table: &str, rng: &mut Rng) -> Vec<Row> {
    let mut rows = Vec::new();
    fs::create_dir(folder.path().join(table)).unwrap();
    for partition in 0..PARTITIONS {
        let (mut text, mut now, mut watermark) = (String::new(), rng.i64(-9..9), None);
        for _ in 0..40 {
            now += [0, 0, 1, 1, 2, 7][rng.usize(..6)];
            let time = (now - [0, 0, 0, 1, 2, 3, 5, 9][rng.usize(..8)]) * PARTITIONS + partition;
            let (id, k) = (rows.len() as i64, rng.i64(..).rem_euclid(3));
            let v = (rng.u8(..8) > 0).then(|| rng.i64(0..6));
            text += &format!("{id},{k},{},{}\n", model::text(v), time * 1000);
            rows.push(Row { id, k, v, time, read_at: watermark.unwrap_or(i64::MIN) });
            watermark = watermark.max(Some(time - DELAY));
        }
        fs::write(folder.path().join(table).join(format!("{partition}.csv")), text).unwrap();
    }
    rows
}

fn script(queries: &[Query], output: &str) -> String {
    let table = |name: &str| {
        format!(
            "CREATE TABLE {name} (id BIGINT, k BIGINT, v BIGINT, ms BIGINT, ts AS TO_TIMESTAMP_LTZ(ms, 3),
                 WATERMARK FOR ts AS ts - INTERVAL '{DELAY}' SECOND)
             WITH ('connector' = 'filesystem', 'path' = '{name}', 'format' = 'csv');\n"
        )
    };
    let columns: String = (0..WIDTH).map(|place| format!(", c{place} BIGINT")).collect();
    let insert = |(number, Query { values, from, .. }): (usize, &Query)| {
        let padding = ", CAST(NULL AS BIGINT)".repeat(WIDTH - values.len());
        format!(
            "INSERT INTO results SELECT {number}, {}{padding} FROM {from};\n",
            values.join(", ")
        )
    };
    format!(
        "SET 'table.local-time-zone' = 'UTC';\n{}{}CREATE TABLE results (query INT{columns})
         WITH ('connector' = 'filesystem', 'path' = '{output}', 'format' = 'csv');\n{}",
        table("a"),
        table("b"),
        queries.iter().enumerate().map(insert).collect::<String>()
    )
}

fn check(family: fn(&[Row], &[Row], &mut Rng) -> Vec<Query>) {
    let seeds = std::env::var("STORMCQL_WINDOW_SEEDS").map_or(4, |count| count.parse().unwrap());
    for seed in 0..seeds {
        let (folder, mut rng) = (Folder::new(), Rng::with_seed(seed));
        let [a, b] = ["a", "b"].map(|table| random_rows(&folder, table, &mut rng));
        assert!(a.iter().any(|row| row.time < row.read_at), "no row is late");
        let queries = family(&a, &b, &mut rng);
        let runs = [
            (1, 65536, seed % 2 == 0, "1GiB"),
            (3, 64, seed % 2 == 1, "1GiB"),
            (2, 200, seed % 4 < 2, ["1", "3000"][seed as usize % 2]),
        ];
        for (tasks, batch_bytes, partials, memory) in runs {
            let output = format!("out{tasks}");
            fs::write(folder.path().join("app.sql"), script(&queries, &output)).unwrap();
            folder.prints(&[
                "run",
                "app.sql",
                "--engine=direct",
                &format!("--set=streaming.common.parallel.number={tasks}"),
                &format!("--set=stormcql.batchBytes={batch_bytes}"),
                &format!("--set=stormcql.partialAggregation={partials}"),
                &format!("--set=stormcql.state.memory={memory}"),
            ]);
            let lines = finished_rows(&folder.path().join(output));
            for (number, Query { from, rows, .. }) in queries.iter().enumerate() {
                let prefix = format!("{number},");
                let actual = lines.iter().filter_map(|line| line.strip_prefix(&prefix));
                let actual = sorted(actual.map(|line| line.trim_end_matches(',').into()).collect());
                let line = |row: &Vec<_>| {
                    let fields: Vec<String> = row.iter().copied().map(model::text).collect();
                    fields.join(",").trim_end_matches(',').to_string()
                };
                let expected = sorted(rows.iter().map(line).collect());
                assert_eq!(actual, expected, "seed {seed}, {tasks} tasks: {from}");
            }
        }
        assert!(queries.iter().map(|query| query.rows.len()).sum::<usize>() > 100);
    }
}

#[test]
fn tiled_windows_agree_with_the_model() {
    check(model::tiled);
}

#[test]
fn sessions_agree_with_the_model() {
    check(model::sessions);
}

#[test]
fn joins_agree_with_the_model() {
    check(model::joins);
}

#[test]
fn over_agrees_with_the_model() {
    check(model::over);
}
