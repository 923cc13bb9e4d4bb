//! Users' code that needs more than a JDK: pystorm's bolts, Storm's KafkaSpout, and a cluster.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::app::App;
use crate::support::cluster::Cluster;
use crate::support::daemon::succeed;
use crate::support::kafka::{self, Kafka};
use crate::support::user::{self, Project, ROOT, lines};

/// Greets each row of `names` in Java, and counts the greetings with pystorm, into `counts`.
const GREETINGS: &str = "
    SET acme.ending = '!';
    ADD JAR 'user.jar';
    ADD FILE 'tests/user/pystorm_bolts.py';
    CREATE FUNCTION greet AS 'acme.Functions$Greet'
        PROPERTIES (greeting = 'Hi', timeout = '2 minutes');
    CREATE OPERATOR counter LANGUAGE MULTILANG AS 'python3 pystorm_bolts.py count'
        INPUT (word STRING) OUTPUT (word STRING, n INT);
    INSERT INTO counts USING OPERATOR counter FROM (SELECT greet(name) AS word FROM names)
        DISTRIBUTE BY word PARALLEL 2;";
const NAMES: usize = 600;

fn names() -> String {
    (0..NAMES).map(|n| format!("N{}\n", n % 3)).collect()
}

/// Each count of each name, as `show` has it.
fn counts(show: impl Fn(String, usize) -> String) -> BTreeSet<String> {
    (0..NAMES).map(|n| show(format!("hi n{}!", n % 3), n / 3 + 1)).collect()
}

#[test]
#[ignore = "needs pystorm, from PyPI"]
fn pystorm_bolts_run_on_both_engines() {
    let project = Project::create();
    let input = "CREATE INPUT STREAM names (name STRING) SOURCE ConsoleInput;";
    fs::write(project.path().join("app.cql"), format!("{input} {GREETINGS} SELECT * FROM counts"))
        .unwrap();
    for engine in ["direct", "storm"] {
        project.passes(engine, &["tests/user/pystorm"]);
        let mut app = App::spawn(project.stormcql(&["run", "app.cql", "--engine", engine]));
        let rows = app.feed(&names()).end().sorted_rows();
        assert_eq!(rows, Vec::from_iter(counts(|word, n| format!("{word},{n}"))));
    }
}

#[test]
#[ignore = "needs pystorm, from PyPI"]
fn a_pystorm_bolt_that_exits_on_an_exception_is_named_with_it() {
    let script = format!(
        "ADD FILE '{ROOT}/tests/user/pystorm_bolts.py';
         CREATE OPERATOR o LANGUAGE MULTILANG AS 'python3 pystorm_bolts.py fragile'
            INPUT (word STRING) OUTPUT (word STRING, n INT);
         CREATE INPUT STREAM s (x STRING, y STRING) SOURCE ConsoleInput;
         INSERT INTO t USING OPERATOR o FROM (SELECT y FROM s); SELECT * FROM t"
    );
    let mut app = App::start(&script, &[]);
    app.feed("a,\n").await_message("has ended");
    app.end().failed_with(&["operator o (python3 pystorm_bolts.py fragile)", "AttributeError"]);
}

/// Puts `lib/` with storm-kafka-client, and `spouts.jar` with a factory, into the folder.
fn provide_kafka_spout(folder: &Path) {
    let mut maven = Command::new("mvn");
    maven.args(["-B", "-q", "-f", &format!("{ROOT}/tests/user/kafka/pom.xml")]);
    maven.args(["dependency:copy-dependencies", "-DincludeScope=runtime"]);
    succeed(maven.arg(format!("-DoutputDirectory={}", folder.join("lib").display())));
    let jar = user::compile(&["tests/user/kafka/**/*.java"], &[folder.join("lib/*")]);
    fs::write(folder.join("spouts.jar"), jar).unwrap();
}

#[test]
#[ignore = "starts a Storm cluster and a Kafka broker, and needs pystorm"]
fn a_packaged_jar_brings_its_code_to_a_cluster() {
    // The project is gone before the jar is submitted, so workers can only find what is in the jar.
    let project = Project::create();
    provide_kafka_spout(project.path());
    kafka::jars();
    let cluster = Cluster::start();
    let _inside = cluster.network.enter();
    let kafka = Kafka::start();
    kafka.create_topic("orders", 2, &[]);
    kafka.produce("orders", (0..1000).map(|n| (n % 2, format!("{},{}.25", n % 4, n % 10))));

    let (input, journal) = (cluster.write("user-names", names()), cluster.work().join("journal"));
    let bolt = format!(
        "SINK StormBolt PROPERTIES (class = 'acme.Components$Journal', journal = '{}')",
        journal.display()
    );
    let script = format!(
        "SET streaming.storm.worker.number = 2; ADD JAR 'lib/*.jar'; ADD JAR 'spouts.jar';
         CREATE INPUT STREAM names (name STRING) SOURCE FileInput PROPERTIES (path = '{}');
         CREATE OUTPUT STREAM counts {bolt}; {GREETINGS}
         CREATE INPUT STREAM orders (value STRING, offset LONG) SOURCE StormSpout PROPERTIES
            (factory = 'acme.Spouts#kafka', brokers = '{}', topic = 'orders', groupId = 'spout');
         CREATE OUTPUT STREAM totals (shop INT, total DECIMAL(9, 2), latest TIMESTAMP) {bolt};
         INSERT INTO totals
         SELECT toint(split_part(value, ',', 1)) AS shop, sum(todecimal(split_part(value, ',', 2))),
            totimestamp(max(offset))
         FROM orders[ROWS 1000 BATCH] GROUP BY shop",
        input.display(),
        kafka.address
    );
    fs::write(project.path().join("shop.cql"), script).unwrap();
    let jar = cluster.work().join("shop.jar");
    succeed(project.stormcql(&["package", "shop.cql", "-o"]).arg(&jar));
    drop(project);
    succeed(&mut cluster.storm_jar(&jar));

    let mut expected = counts(|word, n| format!("row word:String={word} n:Integer={n}"));
    let totals = [("1062.50", 498), ("1312.50", 498), ("1062.50", 499), ("1312.50", 499)];
    expected.extend(totals.iter().enumerate().map(|(shop, (total, latest))| {
        format!("row shop:Integer={shop} total:BigDecimal={total} latest:Timestamp={latest}")
    }));
    cluster.wait_until("the bolts have every row", || lines(&journal).len() >= expected.len());
    assert_eq!(BTreeSet::from_iter(lines(&journal)), expected);
    let committed = || kafka.committed("spout", "orders") == Some(1000);
    cluster.wait_until("the spout has committed its offsets", committed);
    assert_eq!(cluster.storm_workers("shop").len(), 2);
    cluster.kill("shop");
}
