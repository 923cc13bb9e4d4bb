//! Kafka to Kafka and to PostgreSQL on two workers, with checkpoints on MinIO, while things die.
//!
//! `STORMCQL_CHAOS_KILLS` (2) and `STORMCQL_CHAOS_PAUSE` (5, in seconds) make it harder, and
//! `STORMCQL_CHAOS_SEED` repeats a run's choices.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use super::kafka::values;
use crate::chaos::setting;
use crate::support::cluster::{Cluster, Process, processes, succeed};
use crate::support::database_checks::LOGIN;
use crate::support::databases::{Database, Product, connect_to_postgres};
use crate::support::kafka::{Kafka, jars};
use crate::support::minio::{Minio, ROOT};

const NAME: &str = "once";
/// The ids that are sent ten times a second.
const STEP: u64 = 50;

struct Job<'a> {
    cluster: &'a Cluster,
    database: &'a Database,
    minio: &'a Minio,
    /// Every id below this has been given to the producer.
    sent: &'a AtomicU64,
}

/// Each id comes twice, far apart, so that state which is lost shows as a repeat too.
fn script(kafka: &Kafka, database: &Database) -> String {
    let once = "'sink.delivery-guarantee' = 'exactly-once'";
    format!(
        "SET streaming.storm.worker.number = 2;
         SET 'execution.checkpointing.dir' = '{ROOT}/checkpoints';
         SET 'execution.checkpointing.interval' = '1 s';
         CREATE TABLE ids (id BIGINT, now AS PROCTIME()) WITH ('connector' = 'kafka', {},
            'scan.startup.mode' = 'earliest-offset', 'format' = 'csv');
         CREATE TABLE topic (id BIGINT) WITH ('connector' = 'kafka', {}, 'format' = 'csv', {once});
         CREATE TABLE ledger (id BIGINT) WITH ({}, 'table-name' = 'ledger', {once});
         CREATE VIEW firsts AS SELECT id FROM (
            SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY now) AS n FROM ids) WHERE n = 1;
         INSERT INTO topic SELECT id FROM firsts;
         INSERT INTO ledger SELECT id FROM firsts;",
        kafka.options("ids"),
        kafka.options("firsts"),
        database.options()
    )
}

/// The producer keeps its records through the broker's restart.
fn feed(producer: &BaseProducer, sent: &AtomicU64, stop: &AtomicBool) {
    while !stop.load(SeqCst) {
        let first = sent.load(SeqCst);
        for id in (first..first + STEP).flat_map(|id| [id, id / 2]).map(|id| id.to_string()) {
            let record = BaseRecord::<(), _>::to("ids").payload(&id);
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        sent.store(first + STEP, SeqCst);
        producer.poll(Duration::ZERO);
        sleep(Duration::from_millis(100));
    }
    producer.flush(Duration::from_secs(120)).unwrap();
}

impl Job<'_> {
    fn submit(&self, tasks: usize, more: &[&str]) {
        let tasks = format!("streaming.common.parallel.number={tasks}");
        let mut command = self.cluster.stormcql(&["submit", "once.sql", "--set", &tasks]);
        succeed(command.args(more).envs(LOGIN.iter().copied()).envs(self.minio.env()));
    }

    /// Waits until an id that is sent only now is in the table.
    fn recover_from(&self, what: &str) {
        let (began, next) = (Instant::now(), self.sent.load(SeqCst));
        let newer = format!("select 1 from ledger where id >= {next} limit 1");
        self.cluster.wait_until(what, || !self.database.query(&newer).is_empty());
        println!("output {:.1?} after {what}", began.elapsed());
        // Nimbus may have moved a slow worker, and killing the one left behind would prove nothing.
        self.cluster.wait_until("two workers run", || self.cluster.storm_workers(NAME).len() == 2);
    }

    /// Signals a process just as a checkpoint is being published, if one is within ten seconds.
    fn strike(&self, process: u32, signal: i32) {
        let mut client = connect_to_postgres(self.database.port, "shop").unwrap();
        let mut progress = || -> String {
            client.query_one("select sum(marker)::text from stormcql_progress", &[]).unwrap().get(0)
        };
        let (began, before) = (Instant::now(), progress());
        while progress() == before && began.elapsed().as_secs() < 10 {
            sleep(Duration::from_millis(2));
        }
        self.signal(process, signal);
    }

    /// The supervisor may have ended it meanwhile.
    fn signal(&self, process: u32, signal: i32) {
        let ours = [self.cluster.storm_workers(NAME), self.cluster.task_processes(NAME)];
        if ours.concat().contains(&process) {
            // SAFETY: kill takes no pointers.
            unsafe { libc::kill(process as i32, signal) };
        }
    }

    fn torment(&self, kafka: &mut Kafka) {
        let seed = setting("SEED", fastrand::u64(..));
        println!("seed {seed}");
        let (cluster, mut random) = (self.cluster, fastrand::Rng::with_seed(seed));
        self.recover_from("the start");
        for kill in 0..setting("KILLS", 2) {
            let tasks = cluster.task_processes(NAME);
            let of = |component: &str| {
                let ours = processes().into_iter().filter(|it| tasks.contains(&it.id));
                let named =
                    ours.filter(|it| it.task().is_some_and(|it| it.1.starts_with(component)));
                Vec::from_iter(named.map(|it| it.id))
            };
            let (kind, victims) = match kill % 4 {
                0 => ("a task that writes to Kafka", of("topic[")),
                1 => ("a JVM", cluster.storm_workers(NAME)),
                2 => ("a task that writes to PostgreSQL", of("ledger[")),
                _ => ("any task", of("")),
            };
            self.strike(random.choice(victims).unwrap(), libc::SIGKILL);
            self.recover_from(&format!("killing {kind}"));
        }

        // Its tasks freeze with it, in their transactions, and may wake beside their successors.
        let worker = random.choice(cluster.storm_workers(NAME)).unwrap();
        let frozen =
            processes().into_iter().filter(|it| it.parent == worker && it.task().is_some());
        let frozen = Vec::from_iter(frozen.map(|it| it.id).chain([worker]));
        self.strike(frozen[0], libc::SIGSTOP);
        frozen.iter().for_each(|process| self.signal(*process, libc::SIGSTOP));
        sleep(Duration::from_secs(setting("PAUSE", 5)));
        // They may have lost their JVM, and so be known only by their application.
        let is_frozen = |it: &Process| {
            frozen.contains(&it.id) && (it.id == worker || it.task().is_some_and(|it| it.0 == NAME))
        };
        for process in processes().into_iter().filter(is_frozen) {
            // SAFETY: kill takes no pointers.
            unsafe { libc::kill(process.id as i32, libc::SIGCONT) };
        }
        self.recover_from("freezing a worker");

        kafka.stop();
        kafka.start_again();
        self.recover_from("the broker's restart");

        self.submit(1, &["--force"]);
        self.recover_from("a rescale");
    }
}

#[test]
#[ignore = "starts a Storm cluster, a Kafka broker, PostgreSQL and MinIO"]
fn a_topic_and_a_table_get_each_row_once_whatever_dies() {
    jars();
    let cluster = Cluster::start();
    let _inside = cluster.network.enter();
    let (mut kafka, database) = (Kafka::start(), Database::start(Product::Postgres));
    let minio = Minio::start();
    ["ids", "firsts"].into_iter().for_each(|topic| kafka.create_topic(topic, 3, &[]));
    database.query("create table ledger (id bigint)");
    cluster.write("once.sql", script(&kafka, &database));

    let (sent, stop) = (AtomicU64::new(0), AtomicBool::new(false));
    let job = Job { cluster: &cluster, database: &database, minio: &minio, sent: &sent };
    job.submit(2, &[]);
    let mut config = kafka.config();
    config.set("enable.idempotence", "true").set("queue.buffering.max.messages", "0");
    let producer: BaseProducer = config.set("message.timeout.ms", "0").create().unwrap();
    let outcome = std::thread::scope(|scope| {
        scope.spawn(|| feed(&producer, &sent, &stop));
        let outcome = scope.spawn(|| job.torment(&mut kafka)).join();
        stop.store(true, SeqCst);
        outcome
    });
    outcome.unwrap();

    let (count, end) = (sent.load(SeqCst) as usize, kafka.size("ids"));
    let is_read = || kafka.committed(&format!("stormcql.{NAME}.ids"), "ids") == Some(end);
    cluster.wait_until("the last checkpoint", is_read);
    let outputs = || [values(&kafka, "firsts"), database.query("select id from ledger")];
    cluster.wait_until("the last rows", || outputs().iter().all(|rows| rows.len() >= count));
    cluster.kill(NAME);
    for rows in outputs() {
        let mut ids = Vec::from_iter(rows.iter().map(|row| row.parse::<usize>().unwrap()));
        ids.sort();
        let wrong = ids.iter().zip(0..).find(|(id, expected)| **id != *expected);
        assert_eq!((wrong, ids.len()), (None, count));
    }
    println!("{count} rows, each once in the topic and in the table");
}
