//! Failures change no result. `STORMCQL_SEEDS=0..10000` runs other seeds, and `7..8` replays one.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::Simulator;
use super::faults::Sabotage;
use super::memory_files::{MemoryFiles, OUTAGE};
use super::world::{World, world};
use crate::checkpoint::Store;
use crate::cli::script::{Overrides, compile_quietly};
use crate::cli::test::case::{Action, Case};
use crate::cli::test::session::{START, Session};
use crate::cli::test::{self, difference};
use crate::descriptor::Descriptor;
use crate::engine::host::{Application, Event, Mode, Request, TaskId};
use crate::plan::reconfigure;

/// Each gives the same rows in whatever order its inputs interleave. The first keeps no state.
const QUERIES: [&str; 6] = [
    "INSERT INTO x SELECT v FROM a UNION ALL SELECT -v - 1 FROM b",
    "INSERT INTO x SELECT k, count(*), sum(v), window_end() FROM a[TUMBLE 500 MILLISECONDS] GROUP BY k",
    "INSERT INTO x SELECT a.v, b.v FROM a FULL JOIN b WITHIN 100 MILLISECONDS ON a.k = b.k",
    "INSERT INTO x SELECT k, count(*) FROM a GROUP BY k",
    "INSERT INTO x SELECT v FROM (SELECT k, v FROM a[RANGE 300 MILLISECONDS BATCH])[RANGE 70 MILLISECONDS BATCH]",
    "INSERT INTO x SELECT n, b.v FROM (SELECT k, count(*) AS n FROM a[TUMBLE 1 SECOND] GROUP BY k)[TUMBLE 1 SECOND] t
         JOIN b[TUMBLE 1 SECOND] ON t.k = b.k;
     CREATE OUTPUT STREAM y SINK ConsoleOutput;
     INSERT INTO y SELECT v FROM a",
];

/// A run is stuck if it is not done so long after its last fault.
const PATIENCE_MS: i64 = 120_000;

fn compile(query: usize, chaining: bool) -> Descriptor {
    let source = "(k INT, v LONG, ts LONG) WATERMARK ts DELAY 300 MILLISECONDS SOURCE RandomGen";
    let script = format!(
        "SET stormcql.checkpoint.interval = '500ms'; SET stormcql.batchBytes = '40';
         SET stormcql.checkpoint.timeout = '1s'; {}
         CREATE INPUT STREAM a {source}; CREATE INPUT STREAM b {source};
         CREATE OUTPUT STREAM x SINK ConsoleOutput; {}",
        if chaining { "SET stormcql.chaining = true;" } else { "" },
        QUERIES[query]
    );
    compile_quietly("simulated", &script, &[], &Overrides::default())
        .unwrap_or_else(|why| panic!("{why}"))
}

pub(super) fn application(
    descriptor: Descriptor,
    run: &str,
    mode: Mode,
    files: Option<&MemoryFiles>,
) -> Application {
    let store = files.map(|files| Store::new(Arc::new(files.clone())));
    Application { descriptor, run: run.into(), env: BTreeMap::new(), mode, store, storm: None }
}

/// The application with as many tasks for each component as the seed says.
pub(super) fn resized(descriptor: &Descriptor, seed: u64) -> Descriptor {
    let (mut descriptor, mut rng) = (descriptor.clone(), fastrand::Rng::with_seed(seed));
    let components = descriptor.components.iter();
    let counts: Vec<_> = components
        .map(|it| (format!("stormcql.parallel.{}", it.id), rng.usize(1..=3).to_string()))
        .collect();
    reconfigure(&mut descriptor, &counts, &mut Vec::new()).unwrap();
    descriptor
}

/// Runs until every spout is done and all faults are over. Gives the output in order.
pub(super) fn run(
    application: Application,
    seed: Option<u64>,
    sabotage: Option<Sabotage>,
) -> Result<Vec<String>> {
    run_in(application, seed.unwrap_or(0), |world| {
        (world.sabotage, world.outside.sink_ms) = (sabotage, [0, 1, 8][world.rng.usize(..3)]);
        seed.map_or(0, |_| world.plan_faults())
    })
}

/// As `run`, in a world that `setup` has changed. That gives the time when all its faults are over.
pub(super) fn run_in(
    application: Application,
    seed: u64,
    setup: impl FnOnce(&mut World) -> i64,
) -> Result<Vec<String>> {
    let spouts = TaskId::spouts(&application.descriptor);
    let mut simulator = Simulator::start(application, seed);
    let calm = world(|world| setup(world).max(world.last_row_at()));
    let spouts: Vec<usize> =
        (0..simulator.tasks.len()).filter(|at| spouts.contains(&simulator.tasks[*at])).collect();
    let is_done = || {
        world(|world| {
            let done = |task: &usize| world.outside.done.get(&world.newest[*task]?).copied();
            let generations: HashSet<Option<u64>> = spouts.iter().map(done).collect();
            generations.len() == 1 && !generations.contains(&None)
        })
    };
    while world(|world| world.now) < calm || !is_done() {
        ensure!(simulator.step(calm + PATIENCE_MS)?, "it is stuck");
        if let Some((task, Event::Failed(why))) = world(|world| world.events.pop_front()) {
            // A process that is a generation behind may find its checkpoint pruned.
            let excuses =
                [OUTAGE, "has taken this task's place", "it is missing", "entity not found"];
            ensure!(excuses.iter().any(|excuse| why.contains(excuse)), "{task} failed: {why}");
        }
    }
    let (rows, queue) =
        world(|world| (std::mem::take(&mut world.outside.published), world.longest_queue));
    ensure!(queue < 1000, "{queue} messages piled up for one task");
    Ok(rows)
}

/// Each query, and what it gives when nothing fails.
struct Baselines(Vec<(Descriptor, Vec<String>)>);

impl Baselines {
    fn new(chaining: bool) -> Baselines {
        let baseline = |query| {
            let descriptor = compile(query, chaining);
            let mut rows =
                run(application(descriptor.clone(), "run", Mode::Normal, None), None, None)
                    .unwrap();
            assert!(rows.len() >= 40, "query {query} gives only {rows:?}");
            rows.sort();
            (descriptor, rows)
        };
        Baselines((0..QUERIES.len()).map(baseline).collect())
    }

    fn check(&self, seed: u64, store: bool, sabotage: Option<Sabotage>) -> Result<()> {
        let query = seed as usize % QUERIES.len();
        let (descriptor, expected) = &self.0[query];
        let files = store.then(MemoryFiles::default);
        let application =
            application(resized(descriptor, seed), "run", Mode::Normal, files.as_ref());
        let mut rows = run(application, Some(seed), sabotage)?;
        rows.sort();
        let mut expected = expected.clone();
        // Such sinks write at least once.
        if !store || descriptor.components.iter().any(|it| !it.chained.is_empty()) {
            rows.dedup();
            expected.dedup();
        }
        if (store || query == 0) && rows != expected {
            let missing: Vec<_> = expected.iter().filter(|row| !rows.contains(row)).collect();
            bail!("it gives {} rows for {}, and lacks {missing:?}", rows.len(), expected.len());
        }
        let kept = files.map_or(0, |files| files.0.lock().unwrap().len());
        ensure!(kept < 1000, "{kept} files are left in the store");
        Ok(())
    }
}

pub(super) fn seeds(default: Range<u64>) -> Range<u64> {
    let Ok(range) = std::env::var("STORMCQL_SEEDS") else { return default };
    let (start, end) = range.split_once("..").expect("STORMCQL_SEEDS is a range, such as 0..100");
    start.parse().unwrap()..end.parse().unwrap()
}

fn check_seeds(default: Range<u64>, store: bool) {
    check_against(&Baselines::new(false), default, store);
}

fn check_against(baselines: &Baselines, default: Range<u64>, store: bool) {
    let failure =
        |seed| baselines.check(seed, store, None).err().map(|why| format!("seed {seed}: {why:#}"));
    let failures: Vec<String> = seeds(default).filter_map(failure).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn with_checkpoints_faults_change_no_row() {
    check_seeds(0..200, true);
}

#[test]
fn without_checkpoints_every_run_ends_and_stateless_queries_lose_no_row() {
    check_seeds(0..60, false);
}

#[test]
fn chained_sinks_lose_no_row_and_make_none_up() {
    let baselines = Baselines::new(true);
    // The first has a sink with two inputs, and the last one in a source's task.
    let chains = |it: &Descriptor| it.components.iter().filter(|it| !it.chained.is_empty()).count();
    assert_eq!(Vec::from_iter(baselines.0.iter().map(|it| chains(&it.0))), [0, 1, 1, 1, 1, 2]);
    check_against(&baselines, 0..120, true);
}

#[test]
fn breaking_a_rule_is_noticed() {
    use Sabotage::*;
    let baselines = Baselines::new(false);
    for sabotage in [HideGaps, DropRepeats, SkipRepublish, SkipAlignment, CompleteEarly] {
        let is_noticed = (0..300).any(|seed| baselines.check(seed, true, Some(sabotage)).is_err());
        assert!(is_noticed, "{sabotage:?} does no harm");
    }
}

#[test]
fn a_seed_replays() {
    let trace = || {
        let files = MemoryFiles::default();
        run(
            application(resized(&compile(5, false), 5), "run", Mode::Normal, Some(&files)),
            Some(5),
            None,
        )
        .unwrap();
        (
            world(|world| (world.now, world.processes.len(), world.rng.get_seed())),
            files.0.lock().unwrap().keys().cloned().collect::<Vec<_>>(),
        )
    };
    assert_eq!(trace(), trace());
}

/// Stops the application, which then takes a last checkpoint.
fn stop(mut session: Session, descriptor: &Descriptor) -> Result<()> {
    let mut spouts = TaskId::spouts(descriptor);
    spouts.iter().try_for_each(|spout| session.running.tell(spout, Request::Stop))?;
    while !spouts.is_empty() {
        match session.running.event(Duration::from_secs(60))? {
            Some((spout, Event::Done { .. })) => spouts.retain(|other| *other != spout),
            Some((_, Event::Stepped(_))) => {
                ensure!(world(|world| world.now) < PATIENCE_MS, "it is stuck")
            }
            other => bail!("while stopping: {other:?}"),
        }
    }
    Ok(())
}

/// False if the case has no state to restore.
fn check_restored_after_each_step(path: &Path) -> Result<bool> {
    let case = Case::parse(&std::fs::read_to_string(path)?)?;
    let overrides = |tasks: &str| Overrides {
        set: vec![("streaming.common.parallel.number".into(), tasks.into())],
        ..Overrides::default()
    };
    let Ok(one) = test::compile(&case, path, &overrides("1"))? else { return Ok(false) };
    if !one.components.iter().any(|it| it.states().next().is_some()) {
        return Ok(false);
    }
    let mut sizes = [
        one,
        test::compile(&case, path, &overrides("3"))??,
        test::compile(&case, path, &overrides("2"))??,
    ];
    // Only the queries have state to share out, and fewer tasks are quicker.
    let components = sizes.iter_mut().flat_map(|descriptor| &mut descriptor.components);
    components.filter(|it| !it.is_query()).for_each(|it| it.parallelism = 1);

    let (files, mut clock) = (MemoryFiles::default(), START);
    for (number, step) in case.steps.iter().enumerate() {
        let descriptor = &sizes[number % sizes.len()];
        let application =
            application(descriptor.clone(), &format!("run-{number}"), Mode::Test, Some(&files));
        let mut session = Session::start(
            descriptor,
            Box::new(Simulator::start(application, 0)),
            clock,
            case.partitions(),
        )?;
        let answers =
            case.steps[..number].iter().filter(|step| matches!(step.action, Action::Answer(_)));
        answers.map(|step| session.take(&step.action)).try_for_each(|outcome| outcome.map(drop))?;
        let actual = session.take(&step.action)?;
        ensure!(actual.is_like(&step.expected, case.ordered), difference(step, &actual));
        if matches!(step.action, Action::End) {
            break;
        }
        clock = session.clock;
        stop(session, descriptor)?;
    }
    Ok(true)
}

#[test]
fn every_stateful_case_survives_a_restore_at_another_parallelism_after_each_step() {
    let (mut checked, mut failures) = (0, Vec::new());
    for path in
        test::find_cases(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases")).unwrap()
    {
        match check_restored_after_each_step(&path) {
            Ok(is_stateful) => checked += usize::from(is_stateful),
            Err(error) => failures.push(format!("{}: {error:#}", path.display())),
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    assert!(checked > 250, "only {checked} cases have state");
}
