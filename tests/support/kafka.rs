//! A real Kafka broker, run from its Maven jars, and clients to fill and read its topics.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::{ClientConfig, Offset, TopicPartitionList};
use tempfile::TempDir;

use super::daemon::{Daemon, make_certificate, succeed, unused_port};

const VERSION: &str = "4.3.2";
const TIMEOUT: Duration = Duration::from_secs(60);

/// The password of `app`, who may do anything, and of `guest`, who may do nothing.
pub const PASSWORD: &str = "marker-5f3a-kafka";

pub struct Kafka {
    daemon: Option<Daemon>,
    dir: TempDir,
    /// Without a login.
    pub address: String,
    /// SASL_SSL, with PLAIN and SCRAM-SHA-512.
    pub secure_address: String,
    pub certificate: PathBuf,
    java_options: Vec<String>,
}

/// The broker's jars.
pub fn jars() -> PathBuf {
    super::maven::class_path("kafka", VERSION, include_str!("kafka-pom.xml"))
}

fn java() -> Command {
    let mut java = Command::new("java");
    java.args(["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp"]).arg(jars());
    java.arg("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn");
    java
}

fn format_storage(dir: &Path, option: &str) {
    let mut format = java();
    format.args(["kafka.tools.StorageTool", "format", "-c", "server.properties"]);
    succeed(format.args(["-t", "c3Rvcm1jcWwtdGVzdHMtMQ", option]).current_dir(dir));
}

impl Kafka {
    pub fn start() -> Kafka {
        Kafka::start_with("", &[])
    }

    /// With more of server.properties, in which a later line wins, and options for its JVM.
    pub fn start_with(more: &str, java_options: &[String]) -> Kafka {
        let dir = TempDir::new().unwrap();
        let [address, secure_address, controller] =
            [(); 3].map(|()| format!("127.0.0.1:{}", unused_port()));
        let (certificate, key) = make_certificate(dir.path(), "broker");
        let store = [fs::read(key).unwrap(), fs::read(&certificate).unwrap()].concat();
        fs::write(dir.path().join("store.pem"), store).unwrap();
        let settings = (include_str!("kafka.properties").to_string() + more)
            .replace("{plain}", &address)
            .replace("{secure}", &secure_address)
            .replace("{controller}", &controller)
            .replace("{password}", PASSWORD);
        fs::write(dir.path().join("server.properties"), settings).unwrap();
        format_storage(
            dir.path(),
            &format!("--add-scram=SCRAM-SHA-512=[name=app,password={PASSWORD}]"),
        );
        let java_options = java_options.to_vec();
        let mut kafka =
            Kafka { daemon: None, dir, address, secure_address, certificate, java_options };
        kafka.start_again();
        // The first use of a group creates the offsets topic, which tests should not wait for.
        kafka.create_topic("warm-up", 1, &[]);
        kafka.committed("warm-up", "warm-up");
        kafka
    }

    /// Kills the broker, as a crash would.
    pub fn stop(&mut self) {
        self.daemon = None;
    }

    pub fn start_again(&mut self) {
        let mut broker = java();
        broker.args(&self.java_options);
        broker.args(["kafka.Kafka", "server.properties"]).current_dir(&self.dir);
        let client: BaseConsumer = self.config().create().unwrap();
        let answers = || client.fetch_metadata(None, Duration::from_secs(1)).is_ok();
        let log = self.dir.path().join("log");
        self.daemon = Some(Daemon::start(broker, &log, libc::SIGKILL, answers));
    }

    /// Starts a broker with what it had if it has run before. It crashes when it is dropped.
    pub fn another_broker(&self, id: i32) -> Daemon {
        let dir = self.dir.path().join(format!("broker-{id}"));
        if fs::create_dir(&dir).is_ok() {
            let first = fs::read_to_string(self.dir.path().join("server.properties")).unwrap();
            let listener = format!("PLAIN://127.0.0.1:{}", unused_port());
            let own = format!(
                "process.roles=broker\nnode.id={id}\nlisteners={listener}\nadvertised.listeners={listener}"
            );
            fs::write(dir.join("server.properties"), first + &own).unwrap();
            format_storage(&dir, "--ignore-formatted");
        }
        let mut broker = java();
        broker.args(["kafka.Kafka", "server.properties"]).current_dir(&dir);
        Daemon::start(broker, &dir.join("log"), libc::SIGKILL, || self.takes_for_alive(id))
    }

    fn takes_for_alive(&self, broker: i32) -> bool {
        let client: BaseConsumer = self.config().create().unwrap();
        client.fetch_metadata(None, TIMEOUT).unwrap().brokers().iter().any(|it| it.id() == broker)
    }

    /// Waits until this broker leads partition 0, or with -1 until none does.
    pub fn await_leader(&self, topic: &str, broker: i32) {
        let began = Instant::now();
        let leader = || {
            let client: BaseConsumer = self.config().create().unwrap();
            let metadata = client.fetch_metadata(Some(topic), Duration::from_secs(2)).ok()?;
            Some(metadata.topics()[0].partitions().first()?.leader())
        };
        while leader() != Some(broker) {
            assert!(began.elapsed() < TIMEOUT, "broker {broker} does not lead {topic}");
            std::thread::sleep(Duration::from_millis(200));
        }
    }

    /// The file in which partition 0's log begins.
    pub fn first_segment(&self, topic: &str) -> PathBuf {
        self.dir.path().join(format!("data/{topic}-0/{:020}.log", 0))
    }

    pub fn signal(&self, signal: i32) {
        self.daemon.as_ref().expect("the broker runs").signal(signal);
    }

    pub fn config(&self) -> ClientConfig {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.address).set("reconnect.backoff.max.ms", "500");
        config
    }

    /// The properties with which a script logs in. The password is in `KAFKA_PASSWORD`.
    pub fn login(&self, user: &str, mechanism: &str) -> String {
        let module = if mechanism == "PLAIN" { "plain.Plain" } else { "scram.Scram" };
        format!(
            r#"brokers = "{}", kafka.security.protocol = "SASL_SSL", kafka.ssl.ca.location = "{}",
            kafka.sasl.mechanism = "{mechanism}", kafka.sasl.jaas.config =
            'org.apache.kafka.common.security.{module}LoginModule required username="{user}" password="${{env:KAFKA_PASSWORD}}";'"#,
            self.secure_address,
            self.certificate.display()
        )
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.config().create().unwrap()
    }

    /// The options with which a table names a topic.
    pub fn options(&self, topic: &str) -> String {
        format!("'properties.bootstrap.servers' = '{}', 'topic' = '{topic}'", self.address)
    }

    pub fn create_topic(&self, name: &str, partitions: i32, settings: &[(&str, &str)]) {
        let topic = NewTopic::new(name, partitions, TopicReplication::Fixed(1));
        let topic = settings.iter().fold(topic, |topic, (key, value)| topic.set(key, value));
        self.create(&topic);
    }

    pub fn create(&self, topic: &NewTopic) {
        block_on(self.admin().create_topics([topic], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.await_partitions(topic.name, topic.num_partitions);
    }

    /// Deletes a topic, and makes it again.
    pub fn replace_topic(&self, name: &str, partitions: i32) {
        block_on(self.admin().delete_topics(&[name], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.await_partitions(name, 0);
        self.create_topic(name, partitions, &[]);
    }

    /// Deletes the groups whose names start so, with their offsets, as their expiry would.
    pub fn delete_groups(&self, prefix: &str) {
        let groups = self.consumer("tests").fetch_group_list(None, TIMEOUT).unwrap();
        let names = groups.groups().iter().map(|group| group.name());
        let names = Vec::from_iter(names.filter(|name| name.starts_with(prefix)));
        let deleted = block_on(self.admin().delete_groups(&names, &AdminOptions::new())).unwrap();
        assert!(!deleted.is_empty() && deleted.iter().all(Result::is_ok), "{deleted:?}");
    }

    /// Deletes partition 0's records before an offset, as retention would.
    pub fn trim(&self, topic: &str, before: i64) {
        let offsets = first_partition_at(topic, before);
        block_on(self.admin().delete_records(&offsets, &AdminOptions::new())).unwrap();
    }

    /// Gives a group an offset in partition 0, as another consumer would.
    pub fn commit(&self, group: &str, topic: &str, offset: i64) {
        self.consumer(group).commit(&first_partition_at(topic, offset), CommitMode::Sync).unwrap();
    }

    pub fn grow_topic(&self, name: &str, partitions: i32) {
        self.grow(&NewPartitions::new(name, partitions as usize));
    }

    pub fn grow(&self, wanted: &NewPartitions) {
        let admin = self.admin();
        block_on(admin.create_partitions([wanted], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.await_partitions(wanted.topic_name, wanted.new_partition_count as i32);
    }

    /// The controller answers before the broker has heard.
    fn await_partitions(&self, topic: &str, count: i32) {
        let began = Instant::now();
        while self.partitions(topic).count() != count as usize {
            assert!(began.elapsed() < TIMEOUT, "{topic} does not have {count} partitions");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// Writes each value to its partition, and waits until all are stored.
    pub fn produce<V: AsRef<[u8]>>(&self, topic: &str, values: impl IntoIterator<Item = (i32, V)>) {
        let mut config = self.config();
        config.set("enable.idempotence", "true").set("queue.buffering.max.messages", "0");
        config.set("delivery.report.only.error", "true");
        let producer: BaseProducer = config.create().unwrap();
        for (partition, value) in values {
            let record =
                BaseRecord::<(), _>::to(topic).partition(partition).payload(value.as_ref());
            producer.send(record).map_err(|(error, _)| error).unwrap();
        }
        producer.flush(TIMEOUT).unwrap();
    }

    /// Has Java's own producer write what `JavaProducer.java` describes.
    pub fn produce_from_java(&self, topic: &str) {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/support/JavaProducer.java");
        succeed(java().arg(source).args([&self.address, topic]));
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        let mut config = self.config();
        config.set("group.id", group).set("enable.auto.commit", "false");
        config.set("fetch.queue.backoff.ms", "10").set("fetch.wait.max.ms", "50");
        config.set("enable.partition.eof", "true").create().unwrap()
    }

    fn partitions(&self, topic: &str) -> TopicPartitionList {
        let client: BaseConsumer = self.config().create().unwrap();
        let metadata = client.fetch_metadata(Some(topic), TIMEOUT).unwrap();
        let mut list = TopicPartitionList::new();
        for partition in metadata.topics()[0].partitions() {
            list.add_partition_offset(topic, partition.id(), Offset::Beginning).unwrap();
        }
        list
    }

    /// Shows `visit` all that the topic holds now.
    pub fn scan(&self, topic: &str, mut visit: impl FnMut(&rdkafka::message::BorrowedMessage)) {
        let (consumer, partitions) = (self.consumer("tests"), self.partitions(topic));
        consumer.assign(&partitions).unwrap();
        let mut ended = std::collections::BTreeSet::new();
        while ended.len() < partitions.count() {
            match consumer.poll(TIMEOUT).expect("the topic can be read") {
                Ok(record) => visit(&record),
                Err(KafkaError::PartitionEOF(partition)) => _ = ended.insert(partition),
                Err(error) => panic!("{topic}: {error}"),
            }
        }
    }

    pub fn records(&self, topic: &str) -> Vec<OwnedMessage> {
        let mut records = Vec::new();
        self.scan(topic, |record| records.push(record.detach()));
        records
    }

    /// The sum of a topic's end offsets.
    pub fn size(&self, topic: &str) -> i64 {
        let client: BaseConsumer = self.config().create().unwrap();
        let partitions = 0..self.partitions(topic).count() as i32;
        partitions
            .filter_map(|n| client.fetch_watermarks(topic, n, TIMEOUT).ok())
            .map(|(_, end)| end)
            .sum()
    }

    /// The sum of the offsets that a group has committed, if it has any.
    pub fn committed(&self, group: &str, topic: &str) -> Option<i64> {
        let began = Instant::now();
        loop {
            match self.consumer(group).committed_offsets(self.partitions(topic), TIMEOUT) {
                Ok(list) => {
                    let offsets = list.to_topic_map().into_values().filter_map(Offset::to_raw);
                    return offsets.filter(|&offset| offset >= 0).reduce(|a, b| a + b);
                }
                Err(error) => assert!(began.elapsed() < TIMEOUT, "{error}"),
            }
        }
    }
}

fn first_partition_at(topic: &str, offset: i64) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(topic, 0, Offset::Offset(offset)).unwrap();
    list
}

/// The admin client has a thread of its own, so its futures only need asking.
fn block_on<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    loop {
        match future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(result) => return result,
            Poll::Pending => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}
