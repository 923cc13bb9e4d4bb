//! An output that writes exactly once does, through faults, a crash, a rescale and a new store.

use std::mem::take;

use anyhow::{Result, ensure};

use super::Simulator;
use super::broker::{Breach, Broker, is_refused};
use super::memory_files::MemoryFiles;
use super::tests::{application, resized, run_in, seeds};
use super::world::{World, world};
use crate::cli::script::{Overrides, compile_quietly};
use crate::descriptor::Descriptor;
use crate::engine::host::Mode;

/// Each gives the same rows in whatever order its inputs interleave.
const QUERIES: [&str; 2] = ["SELECT v FROM a", "SELECT v % 5, count(*) FROM a GROUP BY v % 5"];

struct Scenario {
    descriptor: Descriptor,
    expected: Vec<String>,
}

/// Gives the time of the last row.
fn shorten(world: &mut World) -> i64 {
    (world.outside.rows, world.outside.period_ms, world.longest_fault) = (12, 50, 500);
    world.last_row_at()
}

/// What the world that has just ended leaves to the next.
fn surviving_broker() -> Broker {
    world(|world| {
        let mut broker = take(&mut world.outside.broker);
        broker.earlier_writers = broker.epochs.keys().cloned().collect();
        broker
    })
}

impl Scenario {
    fn of(query: &str) -> Scenario {
        let script = format!(
            "SET stormcql.checkpoint.uri = 'unopened'; SET stormcql.checkpoint.interval = '50ms';
             SET stormcql.checkpoint.timeout = '1s'; SET stormcql.checkpoint.retain = 1;
             CREATE INPUT STREAM a (k INT, v LONG, ts LONG) SOURCE RandomGen;
             CREATE OUTPUT STREAM x SINK KafkaOutput
                PROPERTIES (brokers = 'unopened:1', topic = 'x', delivery = 'exactly-once');
             INSERT INTO x {query}"
        );
        let descriptor = compile_quietly("simulated", &script, &[], &Overrides::default());
        let descriptor = descriptor.unwrap_or_else(|why| panic!("{why}"));
        let calm = application(descriptor.clone(), "run", Mode::Normal, None);
        let mut expected = run_in(calm, 0, shorten).unwrap();
        expected.retain(|row| !is_refused(row));
        assert!(expected.len() >= 35, "{query} gives only {expected:?}");
        Scenario { descriptor, expected }
    }

    fn check(&self, seed: u64, breach: Option<Breach>) -> Result<()> {
        let (files, mut random) = (MemoryFiles::default(), fastrand::Rng::with_seed(seed));
        let mut next = |run| {
            let seed = random.u64(..);
            (application(resized(&self.descriptor, seed), run, Mode::Normal, Some(&files)), seed)
        };

        // All of the first run's processes die at once.
        let (first, first_seed) = next("first");
        let mut simulator = Simulator::start(first, first_seed);
        let crash = world(|world| {
            let last_row = shorten(world);
            (world.outside.broker.breach, world.outside.broker.is_unreliable) = (breach, true);
            world.plan_faults();
            world.rng.i64(0..2 * last_row)
        });
        while simulator.step(crash)? {}
        drop(simulator);
        let mut rows = world(|world| take(&mut world.outside.published));

        let ((second, second_seed), broker) = (next("second"), surviving_broker());
        rows.extend(run_in(second, second_seed, |world| {
            shorten(world);
            world.outside.broker = broker;
            world.plan_faults()
        })?);
        world(|world| world.deliver_commits(i64::MAX));
        rows.extend(world(|world| take(&mut world.outside.published)));

        // Long afterwards it is run again, now and then with a new store.
        let (mut broker, mut expected) = (surviving_broker(), self.expected.clone());
        if seed % 8 < 2 {
            if seed.is_multiple_of(8) {
                broker.markers.clear();
                let stays = |path: &String| {
                    breach != Some(Breach::NoReceipts) || !path.ends_with(".published")
                };
                files.0.lock().unwrap().retain(|path, _| stays(path));
            } else {
                files.0.lock().unwrap().clear();
                expected.extend_from_within(..);
            }
            let (third, third_seed) = next("third");
            rows.extend(run_in(third, third_seed, |world| {
                world.outside.broker = broker;
                shorten(world)
            })?);
        }
        rows.sort();
        expected.sort();
        ensure!(rows == expected, "it gives {rows:?} for {expected:?}");
        Ok(())
    }
}

#[test]
fn faults_repeat_no_row_of_a_transactional_sink() {
    let scenarios = QUERIES.map(Scenario::of);
    let failure = |seed: u64| {
        let outcome = scenarios[seed as usize / 8 % scenarios.len()].check(seed, None);
        outcome.err().map(|why| format!("seed {seed}: {why:#}"))
    };
    let failures: Vec<String> = seeds(0..150).filter_map(failure).take(20).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn breaking_a_rule_of_publishing_is_noticed() {
    use Breach::*;
    let scenario = Scenario::of(QUERIES[0]);
    for breach in [
        NoFence,
        MarkerBeforeFence,
        MarkerAfterRecords,
        DoubtMeansFailure,
        StrandEarlierRun,
        OneNamePerTask,
        NamesOutliveStores,
        NoReceipts,
    ] {
        let failed =
            (0..500).find_map(|seed| Some((seed, scenario.check(seed, Some(breach)).err()?)));
        let (seed, failure) = failed.unwrap_or_else(|| panic!("{breach:?} does no harm"));
        assert!(failure.to_string().starts_with("it gives"), "{breach:?}: {failure}");
        scenario.check(seed, None).unwrap();
    }
}
