//! KafkaOutput's transactions on a real broker, under the direct engine.

use rdkafka::Message;
use rdkafka::message::Headers;

use crate::kafka::{private_broker, texts, topic};
use crate::side_by_side;
use crate::support::app::{App, sorted};
use crate::support::kafka::{Kafka, PASSWORD};
use crate::support::once::{Job, Target};

#[test]
#[ignore = "starts a Kafka broker"]
fn a_topic_gets_each_row_once() {
    let (_inside, mut kafka) = private_broker();
    side_by_side!(&kafka =>
        kills_and_rivals_leave_each_row_once,
        either_a_marker_or_a_receipt_will_do,
        refused_records_are_rejected_alone_and_the_rest_keep_their_order,
        flinks_options_write_tombstones_and_headers,
        what_the_brokers_will_never_allow_fails_the_run,
        a_topic_that_is_replaced_gets_the_later_rows,
    );
    an_outage_longer_than_a_transaction_loses_nothing(&mut kafka);
}

/// Its consumer reads only what is committed.
pub fn values(kafka: &Kafka, topic: &str) -> Vec<String> {
    let text =
        |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap_or(b"NULL")).into_owned();
    kafka.records(topic).iter().map(|record| text(record.payload())).collect()
}

fn sink(kafka: &Kafka, name: &str) -> String {
    format!("KafkaOutput PROPERTIES ({}, transactionalIdPrefix = '{name}'", topic(kafka, name))
}

fn with_topic(kafka: &Kafka, name: &str, check: impl Fn(&Target)) {
    // Small batches make many rounds and transactions of a checkpoint.
    kafka.create_topic(name, 2, &[("max.message.bytes", "600")]);
    let (size, rows) = (|| kafka.size(name), || values(kafka, name));
    check(&Target { sink: sink(kafka, name), size: &size, rows: &rows });
}

fn kills_and_rivals_leave_each_row_once(kafka: &Kafka) {
    let signals = [libc::SIGKILL, libc::SIGSTOP, 0, libc::SIGKILL, libc::SIGSTOP];
    with_topic(kafka, "killed", |target| target.survives(&signals));
}

fn either_a_marker_or_a_receipt_will_do(kafka: &Kafka) {
    with_topic(kafka, "marked", |target| {
        target.needs_either_a_marker_or_a_receipt(|| kafka.delete_groups("marked.app.o.0."));
    });
}

fn refused_records_are_rejected_alone_and_the_rest_keep_their_order(kafka: &Kafka) {
    kafka.create_topic(
        "choosy",
        1,
        &[("max.message.bytes", "4000"), ("cleanup.policy", "compact")],
    );
    let job = Job::new("k INT, s STRING", &(sink(kafka, "choosy") + ", key = 'k'"));
    let line = |n: usize| match n {
        0 | 300 => format!("{n},{}", "x".repeat(5000)),
        400 => format!("{n},{}", "x".repeat(2 << 20)),
        100 | 101 | 599 => ",keyless".into(),
        _ => format!("{n},fits"),
    };
    let ended = job.append(&String::from_iter((0..600).map(|n| line(n) + "\n"))).run();
    for part in ["6 rejected", "too large", "needs a key"] {
        assert!(ended.messages.contains(part), "{}", ended.messages);
    }
    let kept = Vec::from_iter((0..600).map(line).filter(|line| line.ends_with("fits")));
    assert_eq!(values(kafka, "choosy"), kept);
    job.lose_receipts();
    job.run();
    assert_eq!(values(kafka, "choosy"), kept);
}

fn flinks_options_write_tombstones_and_headers(kafka: &Kafka) {
    kafka.create_topic("words", 1, &[]);
    kafka.create_topic("singles", 1, &[]);
    kafka.create_topic("stamped", 1, &[]);
    let store = tempfile::tempdir().unwrap();
    let once =
        "'sink.delivery-guarantee' = 'exactly-once', 'sink.transactional-id-prefix' = 'flink'";
    let script = format!(
        "SET 'execution.checkpointing.dir' = '{}';
         CREATE TABLE words (w STRING) WITH ('connector' = 'kafka', {}, 'format' = 'raw');
         CREATE TABLE singles (w STRING PRIMARY KEY NOT ENFORCED, n BIGINT) WITH (
            'connector' = 'upsert-kafka', {}, 'key.format' = 'raw', 'value.format' = 'json', {once});
         CREATE TABLE stamped (w STRING, headers MAP<STRING, BYTES> METADATA,
            t TIMESTAMP_LTZ(3) METADATA FROM 'timestamp') WITH ('connector' = 'kafka', {},
            'format' = 'raw', {once}, 'properties.transaction.timeout.ms' = '900000');
         INSERT INTO singles SELECT w, COUNT(*) FROM words GROUP BY w HAVING COUNT(*) = 1;
         INSERT INTO stamped SELECT w, MAP['h', ENCODE(w, 'UTF-8')], TO_TIMESTAMP_LTZ(5000, 3) FROM words",
        store.path().display(),
        kafka.options("words"),
        kafka.options("singles"),
        kafka.options("stamped"),
    );
    let arguments = ["--set", "stormcql.checkpoint.interval=300ms"];
    let mut app = App::start_with(&script, &[], &arguments);
    for count in 1..=2 {
        kafka.produce("words", [(0, "a")]);
        app.wait_until("the change", |_| values(kafka, "singles").len() == count);
    }
    assert_eq!(values(kafka, "singles"), [r#"{"w":"a","n":1}"#, "NULL"]);
    let record = kafka.records("stamped").remove(0);
    let header = record.headers().unwrap().get(0);
    assert_eq!((header.key, header.value), ("h", Some(&b"a"[..])));
    assert_eq!((record.key(), record.timestamp().to_millis()), (None, Some(5000)));
    app.signal(libc::SIGINT);
    app.end();
    kafka.delete_groups("flink.");
}

fn what_the_brokers_will_never_allow_fails_the_run(kafka: &Kafka) {
    kafka.create_topic("patient", 1, &[]);
    let plain = sink(kafka, "patient");
    let mut job = Job::new("n INT", &format!("{plain}, kafka.transaction.timeout.ms = '3600000'"));
    job.append_numbers(0..5).start(false, &[]).end().failed_with(&["transaction.max.timeout.ms"]);
    job.script = job.script.replace("3600000", "10000");
    let brokers = format!("brokers = '{}'", kafka.address);
    let guest = job.script.replace(&brokers, &kafka.login("guest", "PLAIN"));
    let ended = App::start(&guest, &[("KAFKA_PASSWORD", PASSWORD), ("FOLLOW", "false")]).end();
    ended.failed_with(&["this user may not use"]);
    // The rows were staged by the first run.
    job.run();
    assert_eq!(values(kafka, "patient"), texts(0..5));
}

fn a_topic_that_is_replaced_gets_the_later_rows(kafka: &Kafka) {
    kafka.create_topic("replaced", 3, &[]);
    let job = Job::new("n INT", &(sink(kafka, "replaced") + ", key = 'n'"));
    let mut app = job.append_numbers(0..50).start(true, &[]);
    app.wait_until("the first rows", |_| values(kafka, "replaced").len() == 50);
    kafka.replace_topic("replaced", 1);
    job.append_numbers(50..100);
    app.wait_until("the later rows", |_| values(kafka, "replaced").len() >= 50);
    assert_eq!(sorted(values(kafka, "replaced")), texts(50..100));
}

fn an_outage_longer_than_a_transaction_loses_nothing(kafka: &mut Kafka) {
    kafka.create_topic("outage", 2, &[("max.message.bytes", "600")]);
    let job =
        Job::new("n INT", &(sink(kafka, "outage") + ", kafka.transaction.timeout.ms = '3000'"));
    let mut app = job.append_numbers(0..30_000).start(true, &[]);
    app.wait_until("the first rows", |_| kafka.size("outage") > 2000);
    kafka.stop();
    job.append_numbers(30_000..31_000);
    app.await_message("a transaction is begun again");
    kafka.start_again();
    app.wait_until("all rows", |_| values(kafka, "outage").len() >= 31_000);
    assert!(sorted(values(kafka, "outage")) == texts(0..31_000));
}
