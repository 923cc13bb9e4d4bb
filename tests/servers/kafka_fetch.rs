//! Our own fetcher beside librdkafka's, on real brokers: both must give the same rows.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rdkafka::admin::{NewTopic, TopicReplication};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tempfile::TempDir;

use crate::kafka::{numbers, print_numbers, private_broker, texts, topic};
use crate::side_by_side;
use crate::support::app::{App, sorted};
use crate::support::daemon::{make_certificate, succeed, unused_port};
use crate::support::kafka::{Kafka, PASSWORD, jars};
use crate::support::network::Network;

pub const TELLING: (&str, &str) = ("STORMCQL_LOG", "warn,stormcql::connector::kafka=info");
pub const BY_LIBRARY: &str = "through librdkafka";
/// Only librdkafka follows this.
const RACK: &str = ", kafka.client.rack = 'here'";
const PATIENCE: Duration = Duration::from_secs(60);

fn start(script: &str) -> App {
    App::start(script, &[TELLING, ("KAFKA_PASSWORD", PASSWORD)])
}

/// The rows of a bounded input, which both fetchers have to give. `script` takes more properties.
#[track_caller]
fn read_by_both(script: impl Fn(&str) -> String) -> Vec<String> {
    let [own, library] = ["", RACK].map(|more| start(&script(more)).end());
    assert!(!own.messages.contains(BY_LIBRARY), "{}", own.messages);
    assert!(library.messages.contains(BY_LIBRARY), "{}", library.messages);
    assert_eq!(own.sorted_rows(), library.sorted_rows());
    own.sorted_rows()
}

fn whole(kafka: &Kafka, name: &str) -> String {
    format!("{}, bounded = true, startFrom = 'earliest'", topic(kafka, name))
}

#[test]
#[ignore = "starts a Kafka broker"]
fn both_fetchers_read_alike() {
    jars();
    let network = Network::create();
    let _inside = network.enter();
    let keys = TempDir::new().unwrap();
    let (certificate, _) = make_certificate(keys.path(), "client");
    let settings = format!(
        "listener.name.secure.ssl.client.auth=required\nssl.truststore.type=PEM\nssl.truststore.location={}",
        certificate.display()
    );
    let kafka = Kafka::start_with(&settings, &[]);
    let certificates = |kafka: &Kafka| every_form_of_a_certificate_logs_in(kafka, &keys);
    side_by_side!(&kafka =>
        every_part_of_a_record_is_read_in_every_codec,
        interleaved_transactions_are_read_in_fetches_of_any_size,
        a_damaged_batch_is_named_and_not_read,
        retention_is_passed_over_with_a_warning,
        a_dead_address_and_a_start_within_a_batch_need_no_library,
        the_library_goes_on_with_a_partition_of_which_nothing_comes,
        certificates,
    );
}

fn every_part_of_a_record_is_read_in_every_codec(kafka: &Kafka) {
    for (name, clock) in [("created", "CreateTime"), ("appended", "LogAppendTime")] {
        kafka.create_topic(name, 3, &[("message.timestamp.type", clock)]);
        kafka.produce_from_java(name);
        for codec in ["none", "gzip", "snappy", "lz4", "zstd"] {
            let mut config = kafka.config();
            config.set("compression.type", codec).set("linger.ms", "100");
            let producer: BaseProducer = config.create().unwrap();
            for n in 0..1000 {
                let value = format!("{codec} {n} {}", "é".repeat(n % 300));
                let headers = [("a", Some("1")), ("b", None), ("a", Some(""))].into_iter();
                let headers = headers.take(n % 4).fold(OwnedHeaders::new(), |all, (key, value)| {
                    all.insert(Header { key, value })
                });
                let mut record = BaseRecord::<str, str>::to(name).headers(headers);
                record.key = [None, Some(""), Some("k")][n % 3];
                record.payload = [None, Some(""), Some(&*value)][(n % 7).min(2)];
                producer.send(record.timestamp(1_000_000 - n as i64)).unwrap();
            }
            producer.flush(PATIENCE).unwrap();
        }
        let rows = read_by_both(|more| {
            format!(
                "CREATE INPUT STREAM s (v STRING, k BYTES METADATA 'key', at LONG METADATA 'timestamp',
                    clock STRING METADATA 'timestamp-type', epoch INT METADATA 'leader-epoch',
                    p INT METADATA 'partition', o LONG METADATA 'offset', a STRING METADATA 'header.a',
                    others MAP<STRING, BYTES> METADATA 'headers')
                 SERDE RawSerDe SOURCE KafkaInput PROPERTIES ({} {more});
                 CREATE OUTPUT STREAM out SERDE JsonSerDe SINK ConsoleOutput; INSERT INTO out SELECT * FROM s",
                whole(kafka, name)
            )
        });
        assert_eq!(rows.iter().filter(|row| row.contains(clock)).count(), 5041);
    }
}

fn interleaved_transactions_are_read_in_fetches_of_any_size(kafka: &Kafka) {
    kafka.create_topic("mixed", 2, &[]);
    let producers = ["one", "two", "three"].map(|id| {
        let producer: BaseProducer = kafka.config().set("transactional.id", id).create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer
    });
    let (mut rng, mut committed) = (fastrand::Rng::with_seed(1), Vec::new());
    let mut open: [Vec<String>; 3] = Default::default();
    for n in 0..60 {
        let at = if n < 57 { rng.usize(..3) } else { n - 57 };
        let (producer, rows) = (&producers[at], &mut open[at]);
        if rows.is_empty() {
            producer.begin_transaction().unwrap();
        }
        for row in (0..4).map(|part| (4 * n + part).to_string()) {
            let record = BaseRecord::<(), _>::to("mixed").partition(rng.i32(0..2));
            producer.send(record.payload(&row)).unwrap();
            rows.push(row);
        }
        producer.flush(PATIENCE).unwrap();
        match if n < 57 { rng.usize(..4) } else { 0 } {
            0 => producer.commit_transaction(PATIENCE).map(|()| committed.append(rows)).unwrap(),
            1 => producer.abort_transaction(PATIENCE).map(|()| rows.clear()).unwrap(),
            _ => {}
        }
    }
    assert!(committed.len() < 200);
    let read = |settings: &str| {
        read_by_both(|more| {
            print_numbers(&format!("{} {settings} {more}", whole(kafka, "mixed")), 1)
        })
    };
    assert_eq!(read(", kafka.isolation.level = 'read_uncommitted'"), texts(0..240));
    for bytes in [1, 300, 1 << 20] {
        let settings =
            format!(", kafka.max.partition.fetch.bytes = {bytes}, kafka.fetch.wait.max.ms = 10");
        assert_eq!(read(&settings), sorted(committed.clone()));
    }
}

fn a_damaged_batch_is_named_and_not_read(kafka: &Kafka) {
    kafka.create_topic("damaged", 1, &[]);
    kafka.produce("damaged", [(0, "11111")]);
    kafka.produce("damaged", [(0, "22222")]);
    let mut log = fs::read(kafka.first_segment("damaged")).unwrap();
    let at = log.windows(5).position(|bytes| bytes == b"22222").unwrap();
    log[at] = b'3';
    fs::write(kafka.first_segment("damaged"), log).unwrap();
    let script = |more: &str| print_numbers(&format!("{} {more}", whole(kafka, "damaged")), 1);
    for more in ["", RACK] {
        let ended = start(&script(more)).end();
        ended.failed_with(&["cannot read damaged-0 at offset 1", "CRC"]);
        assert!(!ended.rows.contains(&"32222".into()));
    }
    let unchecked = read_by_both(|more| script(&format!(", kafka.check.crcs = false {more}")));
    assert_eq!(unchecked, ["11111", "32222"]);
}

fn retention_is_passed_over_with_a_warning(kafka: &Kafka) {
    kafka.create_topic("expiring", 1, &[]);
    kafka.produce("expiring", numbers(0..10, 1));
    let mut app =
        start(&print_numbers(&format!("{}, fromBeginning = true", topic(kafka, "expiring")), 1));
    app.await_rows(10);
    app.signal(libc::SIGSTOP);
    // The fetch that was under way ends with nothing.
    std::thread::sleep(Duration::from_secs(1));
    kafka.produce("expiring", numbers(10..30, 1));
    kafka.trim("expiring", 25);
    app.signal(libc::SIGCONT);
    assert_eq!(app.await_rows(15)[10..], texts(25..30));
    app.await_message("expiring-0 is read from offset 25, and not 10");
}

fn a_dead_address_and_a_start_within_a_batch_need_no_library(kafka: &Kafka) {
    kafka.create_topic("long", 4, &[]);
    kafka.produce("long", numbers(0..9000, 1));
    let from = whole(kafka, "long").replacen("= '", &format!("= '127.0.0.1:{},", unused_port()), 1);
    let from = format!("{from}, startOffsets = 'partition:0,offset:8990'");
    assert_eq!(read_by_both(|more| print_numbers(&format!("{from} {more}"), 4)), texts(8990..9000));
}

fn the_library_goes_on_with_a_partition_of_which_nothing_comes(kafka: &Kafka) {
    kafka.create_topic("withheld", 1, &[]);
    kafka.produce("withheld", numbers(0..1000, 1));
    // The broker keeps a fetch waiting while it has only a few records to give.
    let settings =
        "startFrom = 'earliest', kafka.fetch.min.bytes = 1000, kafka.fetch.wait.max.ms = 55000";
    let mut app = start(&print_numbers(&format!("{}, {settings}", topic(kafka, "withheld")), 1));
    app.await_rows(1000);
    assert!(!app.messages().contains(BY_LIBRARY), "{}", app.messages());
    kafka.produce("withheld", numbers(1000..1005, 1));
    app.await_message(&format!(
        "{BY_LIBRARY}, which takes more CPU: withheld-0 cannot be fetched from offset 1000"
    ));
    kafka.produce("withheld", numbers(1005..2000, 1));
    assert_eq!(sorted(app.await_rows(2000)), texts(0..2000));
}

fn every_form_of_a_certificate_logs_in(kafka: &Kafka, keys: &TempDir) {
    kafka.create_topic("mutual", 1, &[]);
    kafka.produce("mutual", numbers(0..10, 1));
    for arguments in [
        "pkcs12 -export -in client.pem -inkey client.key -passout pass:secret -out client.p12",
        "pkey -in client.key -aes256 -passout pass:secret -out locked.key",
    ] {
        succeed(Command::new("openssl").args(arguments.split(' ')).current_dir(keys));
    }
    let path = |name: &str| keys.path().join(name).display().to_string();
    let text = |name: &str| fs::read_to_string(path(name)).unwrap();
    let pem = |names: [&str; 2], values: [String; 2]| {
        format!(
            "kafka.ssl.{} = '{}', kafka.ssl.{} = '{}'",
            names[0], values[0], names[1], values[1]
        )
    };
    let files = ["certificate.location", "key.location"];
    for (mechanism, identity) in [
        ("PLAIN", pem(files, ["client.pem", "client.key"].map(path))),
        (
            "PLAIN",
            pem(files, ["client.pem", "locked.key"].map(path))
                + ", kafka.ssl.key.password = 'secret'",
        ),
        ("PLAIN", pem(["certificate.pem", "key.pem"], ["client.pem", "client.key"].map(text))),
        (
            "SCRAM-SHA-512",
            pem(["keystore.location", "keystore.password"], [path("client.p12"), "secret".into()]),
        ),
    ] {
        let login = kafka.login("app", mechanism);
        let from = format!(
            "{login}, {identity}, topic = 'mutual', bounded = true, startFrom = 'earliest'"
        );
        assert_eq!(read_by_both(|more| print_numbers(&format!("{from} {more}"), 1)), texts(0..10));
    }
}

#[test]
#[ignore = "starts three Kafka brokers"]
fn both_fetchers_follow_a_new_leader_even_if_it_lacks_records() {
    let (_inside, kafka) = private_broker();
    let (second, third) = (kafka.another_broker(2), kafka.another_broker(3));
    let copied = NewTopic::new("copied", 1, TopicReplication::Variable(&[&[2, 3]]));
    kafka.create(&copied.set("unclean.leader.election.enable", "true"));
    let mut apps =
        [("own", ""), ("library", RACK), ("strict", ", kafka.auto.offset.reset = 'none'")].map(
            |(group, more)| {
                let from = format!(
                    "{}, groupId = '{group}', startFrom = 'earliest'",
                    topic(&kafka, "copied")
                );
                start(&print_numbers(&(from + more), 1))
            },
        );
    kafka.produce("copied", numbers(0..10, 1));
    apps.iter_mut().for_each(|app| _ = app.await_rows(10));
    // The leader hangs, and so never says that it has been replaced.
    second.signal(libc::SIGSTOP);
    kafka.await_leader("copied", 3);
    kafka.produce("copied", numbers(10..20, 1));
    assert_eq!(sorted(apps[0].await_rows(20)), texts(0..20));
    drop(second);
    apps.iter_mut().for_each(|app| assert_eq!(sorted(app.await_rows(20)), texts(0..20)));

    // They do not look until the offsets that they have read hold other records.
    apps.iter().for_each(|app| app.signal(libc::SIGSTOP));
    drop(third);
    kafka.await_leader("copied", -1);
    let _second = kafka.another_broker(2);
    kafka.await_leader("copied", 2);
    kafka.produce("copied", numbers(20..40, 1));
    apps.iter().for_each(|app| app.signal(libc::SIGCONT));
    let [own, library, strict] = &mut apps;
    assert_eq!(sorted(own.await_rows(40)), texts(0..40));
    assert_eq!(sorted(library.await_rows(40)), texts(0..40));
    own.await_message("copied-0 is read from offset 10, and not 20");
    assert!(!own.messages().contains(BY_LIBRARY), "{}", own.messages());
    strict.end().failed_with(&["copied-0 no longer has offset 20"]);
}
