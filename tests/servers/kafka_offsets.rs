//! KafkaInput when its offsets are in doubt: topics made again, transactions, and lost leaders.

use std::time::Duration;

use rdkafka::admin::{NewPartitions, NewTopic, TopicReplication};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use tempfile::TempDir;

use crate::kafka::{numbers, print_numbers, private_broker, texts, topic};
use crate::support::app::{App, sorted};
use crate::support::kafka::Kafka;
use crate::{kafka_order, side_by_side};

const REMADE: &str = "has been deleted and made again";

#[test]
#[ignore = "starts a Kafka broker"]
fn kafka_order_and_offsets() {
    let (_inside, kafka) = private_broker();
    let writing = kafka_order::check_all;
    side_by_side!(&kafka =>
        writing,
        a_topic_made_again_is_read_from_its_start,
        a_checkpoint_of_an_earlier_topic_is_not_followed,
        an_offset_behind_an_open_transaction_is_kept,
        a_missing_offset_fails_if_the_script_says_so,
    );
}

#[test]
#[ignore = "starts two Kafka brokers"]
fn a_partition_without_a_leader_holds_up_no_other() {
    let (_inside, kafka) = private_broker();
    let second = kafka.another_broker(2);
    kafka.create(&NewTopic::new("split", 2, TopicReplication::Variable(&[&[1], &[2]])));
    kafka.produce("split", numbers(0..20, 2));
    a_new_partition_on_another_broker_is_read_from_its_start(&kafka);
    let start = |group: &str, more: &str| {
        let properties = format!("{}, groupId = '{group}' {more}", topic(&kafka, "split"));
        App::start(&print_numbers(&properties, 1), &[])
    };
    let mut running = start("running", ", fromBeginning = true");
    running.await_rows(20);
    drop(second);
    running.await_message("split-1: there is no leader");
    let (mut late, mut latest) = (start("late", ", fromBeginning = true"), start("latest", ""));
    let mut bounded = start("bounded", ", bounded = true");
    latest.wait_until("the start", |_| kafka.committed("latest", "split") == Some(10));
    bounded.await_rows(10);
    kafka.produce("split", numbers(20..25, 1));
    for (app, group, sum) in [(&mut running, "running", 25), (&mut late, "late", 15)] {
        app.wait_until("the commit", |_| kafka.committed(group, "split") == Some(sum));
    }
    // These two are down when the leader returns, and a checkpoint overrides `startFrom`.
    let store = TempDir::new().unwrap();
    let restartable =
        [("restarted", ""), ("restored", ", startFrom = 'latest'")].map(|(group, more)| {
            let properties = format!("{}, groupId = '{group}' {more}", topic(&kafka, "split"));
            let checkpoints = format!(
                "SET stormcql.checkpoint.uri = '{}'; SET stormcql.checkpoint.interval = '1 s';",
                store.path().display()
            );
            (
                group,
                if more.is_empty() { String::new() } else { checkpoints }
                    + &print_numbers(&properties, 1),
            )
        });
    let mut apps = restartable.each_ref().map(|(group, script)| (group, App::start(script, &[])));
    for (group, app) in &mut apps {
        app.await_message("split-1: there is no leader");
        app.wait_until("the start", |_| kafka.committed(group, "split") == Some(15));
    }
    kafka.produce("split", numbers(25..26, 1));
    for (group, mut app) in apps {
        app.wait_until("the commit", |_| kafka.committed(group, "split") == Some(16));
    }
    // It does not see the leader return until more has been written there.
    latest.signal(libc::SIGSTOP);
    let _second = kafka.another_broker(2);
    assert_eq!(bounded.end().sorted_rows(), texts(0..20));
    kafka.produce("split", (26..30).map(|n| (1, n.to_string())));
    latest.signal(libc::SIGCONT);
    assert_eq!(sorted(running.await_rows(30)), texts(0..30));
    assert_eq!(sorted(late.await_rows(30)), texts(0..30));
    assert_eq!(sorted(latest.await_rows(10)), texts(20..30));
    kafka.produce("split", [(1, "30")]);
    for (group, script) in restartable {
        let mut app = App::start(&script, &[]);
        assert_eq!(sorted(app.await_rows(5)), texts(26..31), "{group}");
    }
}

fn a_new_partition_on_another_broker_is_read_from_its_start(kafka: &Kafka) {
    kafka.create(&NewTopic::new("spread", 1, TopicReplication::Variable(&[&[1]])));
    let more = "groupId = 'spread', bounded = true, fromBeginning = false";
    let script = print_numbers(&format!("{}, {more}", topic(kafka, "spread")), 1);
    assert_eq!(App::start(&script, &[]).end().sorted_rows(), texts(0..0));
    kafka.grow(&NewPartitions::new("spread", 2).assign(&[&[2]]));
    kafka.produce("spread", numbers(0..10, 2));
    assert_eq!(App::start(&script, &[]).end().sorted_rows(), texts(0..10));
}

fn a_topic_made_again_is_read_from_its_start(kafka: &Kafka) {
    kafka.create_topic("remade", 2, &[]);
    kafka.produce("remade", numbers(0..200, 2));
    let properties =
        format!("{}, groupId = 'remade', fromBeginning = true", topic(kafka, "remade"));
    let mut app = App::start(&print_numbers(&properties, 1), &[]);
    let mut total = 200;
    for partitions in [3, 1] {
        app.await_rows(total as usize);
        // When it wakes, the old offsets are within the new topic.
        app.signal(libc::SIGSTOP);
        kafka.replace_topic("remade", partitions);
        kafka.produce("remade", numbers(total..total + 450, partitions));
        app.signal(libc::SIGCONT);
        total += 450;
        app.await_rows(total as usize);
        app.wait_until("the commit", |_| kafka.committed("remade", "remade") == Some(450));
        assert_eq!(sorted(app.rows()), texts(0..total));
    }
    app.await_message(REMADE);
}

fn a_checkpoint_of_an_earlier_topic_is_not_followed(kafka: &Kafka) {
    let store = TempDir::new().unwrap();
    let run = |more: &str, tasks| {
        let reads = format!("{}, bounded = true {more}", topic(kafka, "restored"));
        let store = format!("SET stormcql.checkpoint.uri = '{}';", store.path().display());
        App::start(&(store + &print_numbers(&reads, tasks)), &[]).end()
    };
    kafka.create_topic("restored", 1, &[]);
    kafka.produce("restored", numbers(0..100, 1));
    assert_eq!(run("", 1).sorted_rows(), texts(0..100));
    kafka.replace_topic("restored", 2);
    kafka.produce("restored", numbers(0..300, 2));
    let ended = run(", fromBeginning = false", 2);
    assert_eq!(ended.sorted_rows(), texts(0..300));
    assert!(ended.messages.contains(REMADE), "{}", ended.messages);
    // The checkpoint overrides `startFrom`, also in a partition that it does not know.
    kafka.grow_topic("restored", 3);
    kafka.produce("restored", numbers(300..330, 3));
    assert_eq!(run(", startFrom = 'latest'", 1).sorted_rows(), texts(300..330));
}

fn an_offset_behind_an_open_transaction_is_kept(kafka: &Kafka) {
    let patience = Duration::from_secs(60);
    kafka.create_topic("open", 1, &[]);
    kafka.produce("open", numbers(0..10, 1));
    let mut config = kafka.config();
    config.set("transactional.id", "open").set("transaction.timeout.ms", "600000");
    let producer: BaseProducer = config.create().unwrap();
    producer.init_transactions(patience).unwrap();
    producer.begin_transaction().unwrap();
    producer.send(BaseRecord::<(), _>::to("open").payload("10")).unwrap();
    producer.flush(patience).unwrap();
    kafka.produce("open", numbers(11..20, 1));
    kafka.commit("open", "open", 15);
    let properties = format!("{}, groupId = 'open', bounded = true", topic(kafka, "open"));
    let script = print_numbers(&properties, 1);
    assert_eq!(App::start(&script, &[]).end().sorted_rows(), texts(0..0));
    producer.commit_transaction(patience).unwrap();
    kafka.produce("open", numbers(20..21, 1));
    let mut app = App::start(&script.replace("true", "false"), &[]);
    assert_eq!(sorted(app.await_rows(6)), texts(15..21));
}

fn a_missing_offset_fails_if_the_script_says_so(kafka: &Kafka) {
    kafka.create_topic("strict", 1, &[]);
    kafka.produce("strict", numbers(0..10, 1));
    let run = |reset: &str| {
        let more =
            format!("groupId = 'strict', bounded = true, kafka.auto.offset.reset = '{reset}'");
        App::start(&print_numbers(&format!("{}, {more}", topic(kafka, "strict")), 1), &[]).end()
    };
    for reset in ["error", "none"] {
        run(reset).failed_with(&["strict-0", "has no offset"]);
    }
    assert_eq!(run("by_duration:PT1H").sorted_rows(), texts(0..10));
    kafka.produce("strict", numbers(10..20, 1));
    assert_eq!(run("none").sorted_rows(), texts(10..20));
    kafka.produce("strict", numbers(20..30, 1));
    kafka.trim("strict", 25);
    run("none").failed_with(&["strict-0 no longer has offset 20"]);
    assert_eq!(run("earliest").sorted_rows(), texts(25..30));
    kafka.commit("strict", "strict", 1000);
    run("none").failed_with(&[REMADE]);
}
