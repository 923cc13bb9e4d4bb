//! Short runs of small applications, dense with faults and checkpoints, for very many seeds. Half
//! of them write to a transactional sink, and half keep their state on disk.

use anyhow::{Result, ensure};

use super::broker::is_refused;
use super::faults::Sabotage;
use super::memory_files::MemoryFiles;
use super::tests::{application, run_in, seeds};
use super::world::{World, world};
use crate::cli::script::{Overrides, compile_quietly};
use crate::descriptor::Descriptor;
use crate::engine::host::Mode;
use crate::plan::reconfigure;

/// Each gives the same rows in whatever order its inputs interleave.
const QUERIES: [&str; 5] = [
    "INSERT INTO x SELECT v FROM a UNION ALL SELECT -v - 1 FROM b",
    "INSERT INTO x SELECT v % 11, count(*) FROM a GROUP BY v % 11",
    "INSERT INTO x SELECT k, count(*), sum(v), window_end() FROM a[TUMBLE 300 MILLISECONDS] GROUP BY k",
    "INSERT INTO x SELECT a.v, b.v FROM a FULL JOIN b WITHIN 100 MILLISECONDS ON a.k = b.k",
    // One bolt's barrier reaches the sink by two ways.
    "CREATE STREAM c (k INT, n LONG); INSERT INTO c SELECT k, count(*) FROM a GROUP BY k;
     INSERT INTO x SELECT k + 0L, n FROM c; INSERT INTO x SELECT -n, count(*) FROM c GROUP BY n",
];

const SINKS: [&str; 2] = [
    "ConsoleOutput",
    "KafkaOutput PROPERTIES (brokers = 'unopened:1', topic = 'x', delivery = 'exactly-once')",
];

struct Scenario {
    descriptor: Descriptor,
    expected: Vec<String>,
}

fn shorten(world: &mut World) {
    (world.outside.rows, world.outside.period_ms, world.longest_fault) = (12, 50, 500);
}

impl Scenario {
    fn all() -> Vec<Scenario> {
        SINKS.iter().flat_map(|sink| QUERIES.map(|query| Scenario::of(query, sink))).collect()
    }

    fn of(query: &str, sink: &str) -> Scenario {
        let source =
            "(k INT, v LONG, ts LONG) WATERMARK ts DELAY 300 MILLISECONDS SOURCE RandomGen";
        let second = format!("CREATE INPUT STREAM b {source};");
        let script = format!(
            "SET stormcql.checkpoint.interval = '50ms'; SET stormcql.checkpoint.timeout = '1s';
             SET stormcql.batchBytes = '40'; SET stormcql.checkpoint.uri = 'unopened';
             CREATE OUTPUT STREAM x SINK {sink};
             CREATE INPUT STREAM a {source}; {} {query}",
            if query.contains(" b") { &second } else { "" }
        );
        let descriptor = compile_quietly("simulated", &script, &[], &Overrides::default());
        let descriptor = descriptor.unwrap_or_else(|why| panic!("{why}"));
        let calm = |world: &mut World| {
            shorten(world);
            0
        };
        let mut expected =
            run_in(application(descriptor.clone(), "run", Mode::Normal, None), 0, calm).unwrap();
        expected.retain(|row| sink == SINKS[0] || !is_refused(row));
        assert!(expected.len() >= 12, "{query} gives only {expected:?}");
        expected.sort();
        Scenario { descriptor, expected }
    }

    /// One component gets a second task.
    fn check(&self, seed: u64, sabotage: Option<Sabotage>) -> Result<()> {
        let (mut descriptor, files) = (self.descriptor.clone(), MemoryFiles::default());
        let mut random = fastrand::Rng::with_seed(seed);
        let doubled = &random.choice(&descriptor.components).unwrap().id;
        let settings = [
            (format!("stormcql.parallel.{doubled}"), "2".into()),
            ("stormcql.state.memory".into(), ["1", "300", "1GB", "1GB"][random.usize(..4)].into()),
        ];
        reconfigure(&mut descriptor, &settings, &mut Vec::new()).unwrap();
        let faults = |world: &mut World| {
            shorten(world);
            (world.sabotage, world.outside.sink_ms) = (sabotage, [0, 1, 8][world.rng.usize(..3)]);
            world.outside.broker.is_unreliable = true;
            world.plan_faults()
        };
        let mut rows =
            run_in(application(descriptor, "run", Mode::Normal, Some(&files)), seed, faults)?;
        world(|world| {
            world.deliver_commits(i64::MAX);
            rows.append(&mut world.outside.published);
        });
        rows.sort();
        ensure!(rows == self.expected, "it gives {rows:?} for {:?}", self.expected);
        Ok(())
    }
}

#[test]
fn faults_change_no_row_of_a_short_run() {
    let scenarios = Scenario::all();
    let failure = |seed: u64| {
        let outcome = scenarios[seed as usize % scenarios.len()].check(seed, None);
        outcome.err().map(|why| format!("seed {seed}: {why:#}"))
    };
    let failures: Vec<String> = seeds(0..200).filter_map(failure).take(20).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_lost_barrier_would_block_a_bolt_for_ever_if_it_never_declined() {
    let scenario = Scenario::of(QUERIES[4], SINKS[0]);
    let failure =
        (0..500).find_map(|it| scenario.check(it, Some(Sabotage::AwaitLostBarrier)).err());
    assert_eq!(failure.expect("it does no harm").to_string(), "it is stuck");
}
