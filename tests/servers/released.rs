//! What earlier versions stored of Kafka and S3 still holds.

use rdkafka::Message;
use rdkafka::message::{Headers, OwnedMessage};

use crate::support::app::{App, sorted};
use crate::support::kafka::{Kafka, jars};
use crate::support::minio::Minio;
use crate::support::network::Network;
use crate::support::released::{Fixture, path_of, resumes};
use crate::support::stores::{get, names, put};

#[test]
#[ignore = "starts a Kafka broker"]
fn version_1_resumes_in_its_topics() {
    jars();
    let network = Network::create();
    let _inside = network.enter();
    let kafka = Kafka::start();
    let records = std::fs::read_to_string(path_of("1/kafka").join("records.csv")).unwrap();
    for topic in ["released-a", "released-b"] {
        kafka.create_topic(topic, 3, &[]);
        let own = records.lines().filter_map(|line| line.strip_prefix(topic)?[1..].split_once(','));
        kafka.produce(topic, own.map(|(partition, value)| (partition.parse().unwrap(), value)));
    }
    resumes("1/kafka", [2, 3], &[], &[("RELEASED_BROKERS", &kafka.address)]);
}

#[test]
#[ignore = "starts a Kafka broker and MinIO"]
fn version_2_publishes_to_kafka_and_s3_and_knows_its_topic() {
    jars();
    let network = Network::create();
    let _inside = network.enter();
    let (kafka, minio, copy) = (Kafka::start(), Minio::start(), Fixture::copy("2/servers"));
    let (bucket, saved) = (minio.files(), copy.path().join("bucket"));
    for path in copy.files("bucket/**/*").into_iter().filter(|it| it.is_file()) {
        let name = format!("/{}", path.strip_prefix(&saved).unwrap().display());
        put(&bucket, &name, std::fs::read(&path).unwrap());
    }
    ["released-in", "released-out"].into_iter().for_each(|it| kafka.create_topic(it, 2, &[]));
    // This is another topic than the one in the checkpoint, so none of it has been read.
    kafka.produce("released-in", (30..60).map(|n| (n % 2, n.to_string())));

    let mut run = copy.stormcql(&["run", "app.json", "--engine=direct"]);
    run.arg("--set=streaming.common.parallel.number=3");
    run.envs(minio.env()).env("RELEASED_BROKERS", &kafka.address);
    App::spawn(run).end().sorted_rows();

    let text = |bytes: Option<&[u8]>| String::from_utf8_lossy(bytes.unwrap()).into_owned();
    let message = |it: &OwnedMessage| {
        let (tag, at) = (it.headers().unwrap().get(0).value, it.timestamp().to_millis().unwrap());
        format!("{} {} {} {at}", text(it.payload()), text(it.key()), text(tag))
    };
    let messages = sorted(kafka.records("released-out").iter().map(message).collect());
    assert_eq!(messages, Vec::from_iter((10..60).map(|n| format!("{n} k{n} t{n} 17000000000{n}"))));

    let parts = names(&bucket, "/lake").into_iter().filter(|name| name.starts_with("part-"));
    let rows = String::from_iter(parts.map(|it| text(Some(&get(&bucket, &format!("/lake/{it}"))))));
    let rows = sorted(rows.lines().map(String::from).collect());
    assert_eq!(rows, Vec::from_iter((10..60).map(|n| n.to_string())));
}
