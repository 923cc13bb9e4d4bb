//! What every kind of operator holds: how it saves that, takes it back, spills it and counts it.

mod allocated;
mod run;

use std::fs;
use std::ops::Range;

use fastrand::Rng;
use stormcql::cli::script::{Overrides, compile_quietly};
use stormcql::descriptor::Descriptor;

use run::Run;

const SQL: &str = "
    CREATE TABLE a (k BIGINT, v BIGINT, s STRING, ts TIMESTAMP_LTZ(3), WATERMARK FOR ts AS ts)
        WITH ('connector' = 'datagen');
    CREATE TABLE b LIKE a;
    CREATE TABLE upserts (k BIGINT, v BIGINT, PRIMARY KEY (k) NOT ENFORCED)
        WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:unopened', 'table-name' = 't');
    CREATE VIEW versions AS SELECT k, v, ts FROM (
        SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM b) WHERE n = 1;";
const CQL: &str = "
    CREATE INPUT STREAM a (k LONG, v LONG, s STRING, ts TIMESTAMP) WATERMARK ts SOURCE RandomGen;
    CREATE INPUT STREAM b (k LONG, v LONG, s STRING, ts TIMESTAMP) WATERMARK ts SOURCE RandomGen;";

const MINUTE: i64 = 60_000;
const KEYS: i64 = 1000;

/// Fails with all that `check` says of any of the queries.
fn check_each(settings: &str, check: impl Fn(&Descriptor, &str) -> Result<(), String>) {
    let mut failures = Vec::new();
    for (file, tables) in [("queries.sql", SQL), ("queries.cql", CQL)] {
        let path = format!("{}/tests/cli/held/{file}", env!("CARGO_MANIFEST_DIR"));
        for query in fs::read_to_string(path).unwrap().lines() {
            let script = format!("{settings} {tables} {query}");
            let compiled = compile_quietly(file, &script, &[], &Overrides::default());
            let outcome = compiled.map_err(|why| why.to_string()).and_then(|it| check(&it, query));
            failures.extend(outcome.err().map(|why| format!("{query}\n  {why}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

/// Gives these keys a row in each stream.
fn feed(run: &mut Run, keys: Range<i64>, time: i64, rng: &mut Rng) {
    for key in keys {
        ["a", "b"].iter().for_each(|stream| run.read(stream, key, rng.i64(0..100), time));
        if key % 50 == 0 {
            run.advance(run.watermark());
        }
    }
}

/// Leaves each key with rows that the watermark has passed, and one that it has not.
fn fill(run: &mut Run, rng: &mut Rng) {
    for time in [1, 2, MINUTE + 1] {
        feed(run, 0..KEYS, time, rng);
        run.advance(time + 1);
    }
    feed(run, 0..KEYS, 9 * MINUTE, rng);
    run.advance(run.watermark());
}

/// Two windows of each HOP and CUMULATE close in between, which is no change to what stays in them.
#[test]
fn a_change_to_one_key_in_a_hundred_saves_under_a_twentieth_of_the_entries() {
    check_each("", |descriptor, _| {
        let (mut run, rng) = (Run::new(descriptor), &mut Rng::with_seed(0));
        fill(&mut run, rng);
        run.advance(2 * MINUTE);
        let all = run.save(usize::MAX);
        feed(&mut run, KEYS - 5..KEYS + 5, 2 * MINUTE + 1, rng);
        run.advance(4 * MINUTE);
        let (changed, unchanged) = (run.save(usize::MAX), run.save(usize::MAX));
        match all >= 500 && (1..all / 20).contains(&changed) && unchanged == 0 {
            true => Ok(()),
            false => Err(format!("it saves {all} entries, then {changed}, then {unchanged}")),
        }
    });
}

/// Gives a run random rows of a few keys, and calls `between` after each batch. Gives its results.
fn results(run: Run, seed: u64, mut between: impl FnMut(&mut Run)) -> Vec<String> {
    let (mut run, mut rng) = (run.keeping_results(), Rng::with_seed(seed));
    let mut time = 0;
    for _ in 0..400 {
        time += if rng.u8(..40) == 0 { 7 * MINUTE } else { rng.i64(0..MINUTE / 3) };
        let stream = if rng.bool() { "a" } else { "b" };
        run.read(stream, rng.i64(0..5), rng.i64(0..100), time + rng.i64(0..6 * MINUTE));
        if rng.u8(..3) == 0 {
            run.advance(time);
            between(&mut run);
        }
    }
    run.finish()
}

fn compare(got: &[String], expected: &[String]) -> Result<(), String> {
    match (0..expected.len().max(got.len())).find(|it| expected.get(*it) != got.get(*it)) {
        _ if expected.len() < 5 => Err(format!("it gives only {expected:?}")),
        Some(at) => Err(format!("row {at} is {:?} for {:?}", got.get(at), expected.get(at))),
        None => Ok(()),
    }
}

/// Seeds, each with its settings.
const RUNS: [(u64, &str); 2] = [(1, ""), (2, "SET 'stormcql.state.ttl' = '8min';")];

#[test]
fn entries_that_come_back_in_any_order_give_the_same_results_in_the_same_order() {
    for (seed, settings) in RUNS {
        check_each(settings, |descriptor, _| {
            let mut rng = Rng::with_seed(seed);
            let got = results(Run::new(descriptor), seed, |run| {
                run.save(rng.usize(0..6));
                if rng.u8(..8) == 0 {
                    run.save(usize::MAX);
                    run.restore(&mut rng);
                }
            });
            compare(&got, &results(Run::new(descriptor), seed, |_| {}))
        });
    }
}

#[test]
fn every_operator_of_a_query_goes_to_disk_and_gives_the_same_results() {
    for (seed, settings) in RUNS {
        check_each(settings, |descriptor, query| {
            let mut spilled = Vec::new();
            let mut got = results(Run::spilling(descriptor, 1), seed, |run| {
                let now = run.on_disk();
                spilled.resize(now.len(), false);
                spilled.iter_mut().zip(now).for_each(|(ever, now)| *ever |= now);
            });
            if spilled.contains(&query.ends_with("stays in memory")) {
                return Err(format!("whether its operators went to disk: {spilled:?}"));
            }
            let mut expected = results(Run::new(descriptor), seed, |_| {});
            got.sort();
            expected.sort();
            compare(&got, &expected)
        });
    }
}

/// What is allocated includes vectors' spare room, and buffers that do not grow with the state.
#[test]
fn operators_know_about_how_much_memory_they_hold() {
    check_each("SET 'stormcql.partialAggregation' = 'false';", |descriptor, _| {
        let mut run = Run::new(descriptor);
        let before = allocated::by_this_thread();
        fill(&mut run, &mut Rng::with_seed(0));
        let (allocated, counted) = (allocated::by_this_thread() - before, run.state_bytes());
        match (0.65..1.3).contains(&(counted as f64 / allocated as f64)) {
            true => Ok(()),
            false => Err(format!("it counts {counted} bytes of {allocated}")),
        }
    });
}
