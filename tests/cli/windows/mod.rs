//! Compares random windows, aggregates and joins with a naive model of the language.
//!
//! A failure names its seed. `STORMCQL_WINDOW_SEEDS=5000` tries more of them.

mod case;
mod model;
mod results;
mod tasks;

use std::path::Path;

use assert_cmd::Command;
use fastrand::Rng;
use stormcql::cli::script::{Overrides, compile_quietly};

use crate::support::app::{finished_rows, sorted};
use case::{Case, Event, Family, STREAMS};
use tasks::Setup;

fn seeds(usually: u64) -> std::ops::Range<u64> {
    0..std::env::var("STORMCQL_WINDOW_SEEDS").map_or(usually, |count| count.parse().unwrap())
}

fn assert_same(actual: &[String], expected: &[String], what: &str) {
    let same = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let rest = |lines: &[String]| lines[same..].iter().take(5).cloned().collect::<Vec<_>>();
    assert_eq!(rest(actual), rest(expected), "from line {same} on, for {what}");
}

/// Holds the operators to the model, and to the same order of rows wherever one task has them all.
fn check_operators(family: Family, count: u64) {
    let mut lines = 0;
    for seed in seeds(count) {
        let case = Case::random(family, seed, 50);
        let script = case.script(|_| "RandomGen".into(), "ConsoleOutput");
        let run = |partials: bool, setup: Setup| {
            let set = vec![("stormcql.partialAggregation".into(), partials.to_string())];
            let what = format!("seed {seed}, partials {partials}, {setup:?}:\n{script}");
            let descriptor =
                compile_quietly("case", &script, &[], &Overrides { set, ..Overrides::default() });
            let descriptor = descriptor.unwrap_or_else(|refusal| panic!("{refusal}\n{what}"));
            let outcome = tasks::run(&case, &descriptor, setup, &mut Rng::with_seed(seed));
            (outcome.unwrap_or_else(|error| panic!("{error:#}\n{what}")), what)
        };
        let expected = model::expected(&case);
        lines += expected.len();
        let (plain, what) = run(false, Setup { max_tasks: 1, batch: 1, restores: false });
        if case.sides.len() == 1 {
            assert_same(&plain, &expected, &what);
        }
        let expected = sorted(expected);
        assert_same(&sorted(plain.clone()), &expected, &what);

        // Padded rows of a WITHIN join come out between the pairs, as the watermark moves.
        let batch = if family == Family::Within { 1 } else { 7 };
        let (restored, what) = run(true, Setup { max_tasks: 1, batch, restores: true });
        assert_same(&restored, &plain, &what);
        let (split, what) = run(seed % 2 == 0, Setup { max_tasks: 4, batch: 4, restores: true });
        assert_same(&sorted(split), &expected, &what);
    }
    assert!(lines as u64 > 2 * count, "the cases give too few rows to show anything");
}

#[test]
fn windows_agree_with_the_model() {
    check_operators(Family::Window, 400);
}

#[test]
fn spans_agree_with_the_model() {
    check_operators(Family::Span, 200);
}

#[test]
fn joins_agree_with_the_model() {
    check_operators(Family::Join, 300);
}

#[test]
fn event_time_joins_agree_with_the_model() {
    check_operators(Family::SpanJoin, 80);
    check_operators(Family::Within, 80);
}

#[test]
fn combine_agrees_with_the_model() {
    check_operators(Family::Combine, 40);
}

fn write_inputs(case: &Case, folder: &Path) {
    let mut texts = [const { String::new() }; 3];
    let text = |value: Option<i64>| value.map(|value| value.to_string()).unwrap_or_default();
    for event in &case.events {
        if let Event::Row(stream, row) = event {
            texts[*stream] += &format!("{},{},{},{}\n", text(row.k), row.g, text(row.v), row.ts);
        }
    }
    for (stream, text) in STREAMS.iter().zip(texts) {
        std::fs::write(folder.join(stream), text).unwrap();
    }
}

#[test]
fn files_give_the_models_rows_at_any_batch_size_and_parallelism() {
    use Family::*;
    for family in [Window, Span, Join, SpanJoin, Within, Combine] {
        let length = if matches!(family, Window | Span | SpanJoin) { 400 } else { 60 };
        let cases = (0..).map(|seed| (seed, Case::random(family, seed, length)));
        for (seed, case) in
            cases.filter(|(_, case)| case.is_repeatable()).take(seeds(200).count() / 40)
        {
            let folder = tempfile::tempdir().unwrap();
            write_inputs(&case, folder.path());
            let expected = sorted(model::expected(&case));
            for (tasks, batch_bytes, partials) in [(1, 65536, true), (3, 64, true), (2, 700, false)]
            {
                let source = |name: &str| format!("FileInput PROPERTIES (path = '{name}')");
                let script =
                    case.script(source, &format!("FileOutput PROPERTIES (path = 'out{tasks}')"));
                Command::new(env!("CARGO_BIN_EXE_stormcql"))
                    .current_dir(&folder)
                    .args(["run", "-", "--engine", "direct"])
                    .arg(format!("--set=streaming.common.parallel.number={tasks}"))
                    .arg(format!("--set=stormcql.batchBytes={batch_bytes}"))
                    .arg(format!("--set=stormcql.partialAggregation={partials}"))
                    .args((tasks == 2).then_some("--set=stormcql.state.memory=1000"))
                    .write_stdin(script.clone())
                    .assert()
                    .success();
                let actual = finished_rows(&folder.path().join(format!("out{tasks}")));
                assert_same(&actual, &expected, &format!("seed {seed}, {tasks} tasks:\n{script}"));
            }
        }
    }
}
