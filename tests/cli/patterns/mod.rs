//! MATCH_RECOGNIZE: random patterns against a naive matcher, its state, its limits and its messages.
//!
//! A failure names its seed. `STORMCQL_PATTERN_SEEDS=5000` tries more of them.

mod messages;
mod random;
mod state;

use fastrand::Rng;

use crate::folder::Folder;
use crate::support::app::sorted;
use random::{Event, Query};

const EVENTS: &str = "CREATE TABLE t (id BIGINT, k BIGINT, c BIGINT, v BIGINT, millis BIGINT,
        ts AS TO_TIMESTAMP_LTZ(millis, 3), WATERMARK FOR ts AS ts - INTERVAL '3' SECOND)
    WITH ('connector' = 'filesystem', 'path' = 'in.csv', 'format' = 'csv');";

fn csv(events: impl IntoIterator<Item = Event>) -> String {
    let line = |Event { id, k, c, v, millis }| format!("{id},{k},{c},{v},{millis}\n");
    events.into_iter().map(line).collect()
}

/// Rows of three keys, some of one time, which arrive up to three seconds out of order.
fn random_events(rng: &mut Rng, count: i64) -> Vec<Event> {
    let (mut millis, mut kinds) = (1_700_000_000_000, [0; 3]);
    let event = |id| {
        millis += [0, 500, 500, 1000][rng.usize(..4)];
        let k = rng.usize(..kinds.len());
        // Runs of one kind make long matches.
        kinds[k] = if rng.u8(..3) == 0 { kinds[k] } else { rng.i64(0..4) };
        let event = Event { id, k: k as i64, c: kinds[k], v: rng.i64(0..10), millis };
        (millis + rng.i64(0..3000), event)
    };
    let mut arrivals = Vec::from_iter((0..count).map(event));
    arrivals.sort_by_key(|(arrival, _)| *arrival);
    arrivals.into_iter().map(|(_, event)| event).collect()
}

/// What a run prints, in order, and what it says.
fn run(folder: &Folder, more: &[&str]) -> (Option<Vec<String>>, String) {
    let arguments = [&["run", "app.sql", "--engine=direct"], more].concat();
    let output = folder.command(&arguments).output().unwrap();
    let rows = String::from_utf8(output.stdout).unwrap().lines().map(String::from).collect();
    (output.status.success().then(|| sorted(rows)), String::from_utf8(output.stderr).unwrap())
}

#[test]
fn random_patterns_agree_with_a_naive_matcher() {
    let count = std::env::var("STORMCQL_PATTERN_SEEDS").map_or(80, |it| it.parse().unwrap());
    let mut with_matches = 0;
    for seed in 0..count {
        let rng = &mut Rng::with_seed(seed);
        let (query, events) = (Query::random(rng), random_events(rng, 150));
        let Some(expected) = query.expected(&events) else { continue };
        let script = format!("{EVENTS}\n{}", query.sql("t"));
        let folder = Folder::new().with("in.csv", csv(events)).with("app.sql", &script);
        let tasks = format!("--set=streaming.common.parallel.number={}", 1 + seed % 3);
        let memory = format!("--set=stormcql.state.memory={}", ["1GiB", "500"][seed as usize % 2]);
        let (rows, said) = run(&folder, &[&tasks, &memory, "--set=stormcql.batchBytes=200"]);
        if !said.contains("would start again at the match's first row") {
            with_matches += u64::from(!expected.is_empty());
            assert_eq!(rows, Some(expected), "seed {seed}:\n{script}\n{said}");
        }
    }
    assert!(2 * with_matches > count, "only {with_matches} patterns match anything");
}
