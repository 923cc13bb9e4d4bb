//! Kafka, a windowed join and files on a real cluster, with checkpoints, while its processes die.
//!
//! `STORMCQL_CHAOS_KILLS` (3) and `STORMCQL_CHAOS_PAUSE` (10, in seconds) make it harder, and
//! `STORMCQL_CHAOS_SEED` repeats a run's choices.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::kafka::topic;
use crate::support::app::finished_rows;
use crate::support::cluster::{Cluster, kill_process};
use crate::support::kafka::{self, Kafka};

const NAME: &str = "chaos";
/// The ids that are written at once. A window holds 250, so that checkpoints fall inside windows.
const STEP: u64 = 100;

pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(format!("STORMCQL_CHAOS_{name}")).map_or(default, |text| text.parse().unwrap())
}

struct Job<'a> {
    cluster: &'a Cluster,
    /// Every id below this has been written to both topics.
    written: &'a AtomicU64,
}

impl Job<'_> {
    fn lines(&self) -> Vec<String> {
        finished_rows(&self.cluster.work().join("out"))
    }

    /// How long it takes until a row that is written only now is in a finished file.
    fn await_output(&self) -> Duration {
        let (began, next) = (Instant::now(), self.written.load(SeqCst));
        let is_new =
            |line: &String| line.split(',').next().unwrap().parse::<u64>().unwrap() >= next;
        self.cluster.wait_until("output flows", || self.lines().iter().any(is_new));
        let took = began.elapsed();
        // Nimbus may have moved a slow worker, and killing the one left behind would prove nothing.
        self.cluster.wait_until("two workers run", || self.cluster.storm_workers(NAME).len() == 2);
        took
    }

    fn signal(&self, worker: u32, signal: i32) {
        // The supervisor may have ended a worker that was silent for long.
        if self.cluster.storm_workers(NAME).contains(&worker) {
            // SAFETY: kill takes no pointers.
            unsafe { libc::kill(worker as i32, signal) };
        }
    }

    /// Gives the time that output took to flow again after each kill.
    fn torment(&self) -> Vec<Duration> {
        let seed = setting("SEED", fastrand::u64(..));
        println!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let cluster = self.cluster;
        self.await_output();
        let mut recoveries = Vec::new();
        for kill in 0..setting("KILLS", 3) {
            sleep(Duration::from_millis(random.u64(..2000)));
            let (kind, processes) = match kill % 2 {
                0 => ("Rust worker", cluster.task_processes(NAME)),
                _ => ("JVM", cluster.storm_workers(NAME)),
            };
            kill_process(random.choice(processes).unwrap());
            recoveries.push(self.await_output());
            println!("killed a {kind}; output after {:.1?}", recoveries[kill as usize]);
        }

        cluster.stop_nimbus();
        cluster.start_nimbus();
        println!("restarted Nimbus; output after {:.1?}", self.await_output());

        let worker = random.choice(cluster.storm_workers(NAME)).unwrap();
        self.signal(worker, libc::SIGSTOP);
        sleep(Duration::from_secs(setting("PAUSE", 10)));
        self.signal(worker, libc::SIGCONT);
        println!("paused a worker; output after {:.1?}", self.await_output());
        recoveries
    }
}

#[test]
#[ignore = "starts a Storm cluster and a Kafka broker"]
fn no_row_is_missing_or_repeated_whatever_dies() {
    kafka::jars();
    let cluster = Cluster::start();
    let _inside = cluster.network.enter();
    let kafka = Kafka::start();
    let input = |name| {
        kafka.create_topic(name, 2, &[]);
        format!(
            "CREATE INPUT STREAM {name} (ts LONG, id LONG, v LONG) WATERMARK ts SOURCE KafkaInput
             PROPERTIES ({}, startFrom = 'earliest', idleTimeout = 'off') PARALLEL 2;",
            topic(&kafka, name)
        )
    };
    let script = format!(
        "SET streaming.storm.worker.number = 2;
         SET stormcql.checkpoint.uri = '{0}/checkpoints'; SET stormcql.checkpoint.interval = '1 s';
         {1} {2}
         CREATE OUTPUT STREAM o SINK FileOutput PROPERTIES (path = '{0}/out') PARALLEL 2;
         INSERT INTO o SELECT a.id, a.v, b.v AS paid
            FROM orders[TUMBLE 1 SECOND] a JOIN payments[TUMBLE 1 SECOND] b ON a.id = b.id PARALLEL 2",
        cluster.work().display(),
        input("orders"),
        input("payments")
    );
    cluster.write("chaos.cql", script);
    cluster.run(&["submit", "chaos.cql"]);

    let (written, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let job = Job { cluster: &cluster, written: &written };
    let write = || {
        while !stop.load(SeqCst) {
            let first = written.load(SeqCst);
            for (name, factor) in [("orders", 3), ("payments", 7)] {
                let row = |id: u64| {
                    ((id / factor % 2) as i32, format!("{},{id},{}", id * 4, id * factor))
                };
                kafka.produce(name, (first..first + STEP).map(row));
            }
            written.store(first + STEP, SeqCst);
            sleep(Duration::from_millis(100));
        }
    };
    let outcome = std::thread::scope(|scope| {
        scope.spawn(write);
        let outcome = scope.spawn(|| job.torment()).join();
        stop.store(true, SeqCst);
        outcome
    });
    let mut recoveries = outcome.unwrap();

    // Rows far ahead, which match nothing, close the last windows.
    for (name, id) in [("orders", -1), ("payments", -2)] {
        kafka.produce(name, [0, 1].map(|partition| (partition, format!("{},{id},0", i32::MAX))));
    }
    let count = written.load(SeqCst);
    let all_read =
        |name| kafka.committed(&format!("stormcql.{NAME}.{name}"), name) == Some(count as i64 + 2);
    cluster.wait_until("the last checkpoint", || all_read("orders") && all_read("payments"));
    cluster.wait_until("the last files", || job.lines().len() as u64 >= count);
    cluster.kill(NAME);
    let mut lines = job.lines();
    lines.sort_by_cached_key(|line| (line.split(',').next().unwrap().len(), line.clone()));
    let wrong =
        lines.iter().zip(0..).find(|(line, id)| **line != format!("{id},{},{}", id * 3, id * 7));
    assert_eq!((wrong, lines.len() as u64), (None, count));
    recoveries.sort();
    println!("{count} rows; median time to output: {:.1?}", recoveries.get(recoveries.len() / 2));
}
