//! What checkpoints cost: how long rows wait for them, and how many requests the store gets.

use anyhow::{Result, ensure};

use super::Simulator;
use super::faults::Sabotage;
use super::memory_files::MemoryFiles;
use super::tests::{application, resized, run, run_in, seeds};
use super::world::{World, world};
use crate::checkpoint::Record;
use crate::cli::script::{Overrides, compile_quietly};
use crate::descriptor::Descriptor;
use crate::engine::host::{Event, Mode};

fn compile(query: &str) -> Descriptor {
    let source = "(k INT, v LONG, ts LONG) SOURCE RandomGen";
    let script = format!(
        "SET stormcql.checkpoint.interval = '300ms'; CREATE OUTPUT STREAM x SINK ConsoleOutput;
         CREATE INPUT STREAM a {source}; CREATE INPUT STREAM b {source}; {query}"
    );
    compile_quietly("simulated", &script, &[], &Overrides::default())
        .unwrap_or_else(|why| panic!("{why}"))
}

/// `y` has every barrier of `a`'s in time, also those that `x` declines.
const SHARED_AND_OWN: &str = "
    INSERT INTO x SELECT k, count(*) FROM (SELECT k FROM a UNION ALL SELECT k FROM b) GROUP BY k;
    CREATE OUTPUT STREAM y SINK ConsoleOutput; INSERT INTO y SELECT v FROM a";

/// Rows come for a minute, from a store that is quick and takes seconds by turns. Nothing fails.
/// Gives the last record.
fn check_slow_store(
    descriptor: &Descriptor,
    seed: u64,
    sabotage: Option<Sabotage>,
) -> Result<Record> {
    let files = MemoryFiles::default();
    let setup = |world: &mut World| {
        (world.sabotage, world.store.is_remote) = (sabotage, seed % 2 == 1);
        (world.outside.rows, world.outside.period_ms) = (150, 400);
        world.store.has_moods = true;
        0
    };
    let application = application(resized(descriptor, seed), "run", Mode::Normal, Some(&files));
    let mut rows = run_in(application, seed, setup)?;
    let count = rows.len();
    rows.sort();
    rows.dedup();
    ensure!((count, rows.len()) == (1350, 1350), "it gives {count} rows, {} distinct", rows.len());
    let waited = world(|world| world.longest_wait);
    ensure!(waited < 30, "a batch has waited for {waited} ms");
    let record = files.newest_record();
    ensure!(record.generation == 1, "the sources have gone back");
    Ok(record)
}

#[test]
fn no_row_waits_for_a_slow_store() {
    let descriptor = compile(SHARED_AND_OWN);
    let check = |seed| {
        check_slow_store(&descriptor, seed, None)
            .unwrap_or_else(|why| panic!("seed {seed}: {why:#}"))
    };
    let records = Vec::from_iter(seeds(0..8).map(check));
    assert!(records.iter().any(|it| it.declined.is_some()), "no spout was ever late");
    assert!(records.iter().all(|it| it.kept.len() > 1), "only the last checkpoint was taken");
}

#[test]
fn breaking_a_rule_of_declining_is_noticed() {
    use Sabotage::*;
    let descriptor = compile(SHARED_AND_OWN);
    for sabotage in [AwaitLateSpouts, HideDeclines, ForgetDeclinedRows] {
        let is_noticed = |seed| check_slow_store(&descriptor, seed, Some(sabotage)).is_err();
        assert!((0..40).any(is_noticed), "{sabotage:?} does no harm");
    }
}

fn run_until(simulator: &mut Simulator, time: i64) -> Result<usize> {
    while simulator.step(time)? {
        let event = world(|world| world.events.pop_front());
        ensure!(!matches!(event, Some((_, Event::Failed(_)))), "{event:?}");
    }
    Ok(world(|world| world.outside.published.len()))
}

/// The sources fall silent without ending. Later a window closes by the clock, and later still
/// more rows come.
fn check_idle(seed: u64, sabotage: Option<Sabotage>) -> Result<()> {
    let descriptor = compile(
        "INSERT INTO x SELECT count(*) FROM a[RANGE 60 SECONDS BATCH];
         CREATE OUTPUT STREAM y SINK ConsoleOutput; INSERT INTO y SELECT v FROM b",
    );
    let files = MemoryFiles::default();
    let application = application(resized(&descriptor, seed), "run", Mode::Normal, Some(&files));
    let mut simulator = Simulator::start(application, seed);
    world(|world| {
        (world.sabotage, world.store.is_remote) = (sabotage, true);
        (world.outside.rows, world.outside.never_ends) = (10, true);
    });
    ensure!(run_until(&mut simulator, 19_000)? == 30, "the first rows are not published");
    let (requests, record) = (world(|world| world.store.requests), files.newest_record());
    run_until(&mut simulator, 59_000)?;
    let requests = world(|world| world.store.requests) - requests;
    ensure!(requests < 40, "it makes {requests} requests in 40 s");
    ensure!(files.newest_record() == record, "it takes checkpoints of nothing");
    ensure!(run_until(&mut simulator, 75_000)? == 31, "the window is not published");
    world(|world| world.outside.rows += 1);
    ensure!(run_until(&mut simulator, 90_000)? == 34, "the last rows are not published");
    Ok(())
}

#[test]
fn an_idle_application_takes_no_checkpoint_until_there_is_something_to_publish() {
    for seed in seeds(0..4) {
        check_idle(seed, None).unwrap_or_else(|why| panic!("seed {seed}: {why:#}"));
    }
    let failure = check_idle(0, Some(Sabotage::ClaimUnchanged)).unwrap_err();
    assert_eq!(failure.to_string(), "the window is not published");
}

#[test]
fn with_a_quick_store_checkpoints_keep_their_interval() {
    let (descriptor, files) = (compile(SHARED_AND_OWN), MemoryFiles::default());
    run(application(resized(&descriptor, 1), "run", Mode::Normal, Some(&files)), None, None)
        .unwrap();
    let record = files.newest_record();
    assert!(
        record.complete.number >= 4 && record.declined.is_none() && record.settled,
        "{record:?}"
    );
}
