//! The library for Java, as a user gets it: installed with Maven, built into `examples/maven`
//! elsewhere, and run from that shaded jar on real clusters.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use rdkafka::Message;
use serde_json::json;

use crate::support::cluster::{Cluster, NEWEST, kill_process, processes};
use crate::support::daemon::succeed;
use crate::support::kafka::{self, Kafka};
use crate::support::network::Network;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PAGES: usize = 8;
/// The views between one failure and the next.
const VIEWS: usize = 4000;

/// A repository of the tests' own, so that no debug build takes the place of a user's library.
fn repository() -> PathBuf {
    dirs::cache_dir().unwrap().join("stormcql/maven-repository")
}

fn with_repository(command: &mut Command) -> &mut Command {
    let options = std::env::var("MAVEN_OPTS").unwrap_or_default();
    let repository = format!("-Dmaven.repo.local={}", repository().display());
    command.env("MAVEN_OPTS", format!("{options} -XX:TieredStopAtLevel=1 {repository}"))
}

/// A copy of the example, after `mvn verify`.
static PROJECT: LazyLock<PathBuf> = LazyLock::new(|| {
    let project = Path::new(env!("CARGO_TARGET_TMPDIR")).join("visitors");
    for stale in [&project, &repository().join("stormcql")] {
        _ = fs::remove_dir_all(stale);
    }
    fs::create_dir_all(&project).unwrap();
    let mut copy = Command::new("cp");
    copy.current_dir(Path::new(ROOT).join("examples/maven"));
    succeed(copy.args(["-R", "pom.xml", "src"]).arg(&project));
    let mut install = Command::new(env!("CARGO_BIN_EXE_stormcql"));
    succeed(with_repository(install.args(["package", "--library", "--install"])));
    succeed(with_repository(
        Command::new("mvn").args(["-B", "-q", "verify"]).current_dir(&project),
    ));
    project
});

fn assert_passed(class: &str, tests: usize) {
    let report = PROJECT.join(format!("target/surefire-reports/example.{class}.txt"));
    let report = fs::read_to_string(report).unwrap();
    let all = format!("Tests run: {tests}, Failures: 0, Errors: 0, Skipped: 0");
    assert!(report.contains(&all), "{report}");
}

#[test]
#[ignore = "builds a project with Maven, and starts Storm in local mode"]
fn a_maven_project_gets_the_library_and_tests_with_it() {
    assert_passed("QueriesTest", 5);
    let version = env!("CARGO_PKG_VERSION");
    let names = |kind: &str| {
        let jar = format!("stormcql/stormcql/{version}/stormcql-{version}-{kind}.jar");
        let jar = zip::ZipArchive::new(File::open(repository().join(jar)).unwrap()).unwrap();
        jar.file_names().map(|name| name.unwrap().to_string()).collect::<Vec<_>>()
    };
    assert!(names("sources").contains(&"stormcql/api/CqlQueryBolt.java".into()));
    let pages = names("javadoc");
    assert!(pages.iter().any(|page| page.ends_with("stormcql/api/CqlQueryBolt.html")));
    assert!(!pages.iter().any(|page| page.contains("stormcql/task")));

    let tests = include_str!("LibraryTest.java");
    fs::write(PROJECT.join("src/test/java/example/LibraryTest.java"), tests).unwrap();
    // A LocalCluster's ZooKeeper listens on every interface.
    let network = Network::create();
    let mut maven = network.command("mvn");
    maven.args(["-B", "-q", "--offline", "test", "-Dtest=LibraryTest"]).current_dir(&*PROJECT);
    maven.env("LC_ALL", "POSIX").env("GREETING", format!("hello-{}", fastrand::u64(..)));
    succeed(with_repository(&mut maven));
    assert_passed("LibraryTest", tests.matches("@Test\n").count());
}

#[test]
#[ignore = "builds a project with Maven, and starts a Storm cluster and a Kafka broker"]
fn the_shaded_jar_loses_no_tuple_on_storm_2() {
    run_example(NEWEST);
}

#[test]
#[ignore = "starts a Storm cluster and a Kafka broker, and needs Java 8 in STORMCQL_JAVA8_HOME"]
fn the_shaded_jar_loses_no_tuple_on_storm_1() {
    run_example("1.2.4");
}

fn run_example(version: &str) {
    let jar = PROJECT.join("target/visitors.jar");
    kafka::jars();
    let cluster = Cluster::start_with(version, 2, json!({}));
    let _inside = cluster.network.enter();
    let kafka = Kafka::start();
    kafka.create_topic("views", 2, &[]);
    kafka.create_topic("traffic", 1, &[]);

    let (checkpoints, totals) = (cluster.work().join("saved"), cluster.work().join("totals.csv"));
    let mut submit = cluster.storm(&jar, &[]);
    succeed(submit.args(["example.Visitors", &kafka.address]).arg(checkpoints).arg(&totals));
    let mut submit = cluster.storm(&jar, &[]);
    succeed(submit.args(["example.Traffic", "1"]).env("BROKERS", &kafka.address));

    let views = count_through_failures(&cluster, &kafka, &totals);
    // The whole application has read the same topic beside it.
    let hits = || {
        let mut hits = 0;
        kafka.scan("traffic", |record| {
            let row = str::from_utf8(record.payload().unwrap()).unwrap();
            hits += row.trim().split_once(',').unwrap().1.parse::<usize>().unwrap();
        });
        hits
    };
    cluster.wait_until("the application has counted each view", || hits() == views);
    cluster.wait_until("its status shows them", || {
        cluster.status("traffic")["components"][0]["rows_in"] == views
    });
}

/// Each view is another visitor's, so a total is right only if no tuple and no state was lost.
/// Gives the number of views.
fn count_through_failures(cluster: &Cluster, kafka: &Kafka, file: &Path) -> usize {
    let produce = |views: Range<usize>| {
        kafka.produce(
            "views",
            views.map(|n| ((n / PAGES % 2) as i32, format!("/{},{n}", n % PAGES))),
        )
    };
    let totals = || {
        let text = fs::read_to_string(file).unwrap_or_default();
        let rows =
            text.split_inclusive('\n').filter_map(|row| row.strip_suffix('\n')?.split_once(','));
        let rows = rows.map(|(page, total)| (page.to_owned(), total.parse().unwrap()));
        rows.collect::<BTreeMap<String, usize>>().into_values().collect::<Vec<_>>()
    };
    let await_acks = |views: usize| {
        let is_acked = || kafka.committed("visitors", "views") == Some(views as i64);
        cluster.wait_until("every tuple is acked", is_acked);
    };
    let rust = || {
        let workers = cluster.storm_workers("visitors");
        let children = processes().into_iter().filter(|it| workers.contains(&it.parent));
        let queries =
            children.filter(|it| it.arguments.iter().any(|word| word.starts_with("count[")));
        queries.map(|process| process.id).collect::<Vec<_>>()
    };

    produce(0..VIEWS);
    await_acks(VIEWS);
    assert_eq!(totals(), [VIEWS / PAGES; PAGES]);

    let mut views = VIEWS;
    for kills_worker in [false, true] {
        // One task stands still with tuples that it has not read. The other has counted its own.
        let (queries, before) = (rust(), totals());
        assert_eq!(queries.len(), 2);
        // SAFETY: kill takes no pointers.
        assert_eq!(unsafe { libc::kill(queries[0] as i32, libc::SIGSTOP) }, 0);
        produce(views..views + VIEWS);
        views += VIEWS;
        cluster.wait_until("the other task counts", || totals() != before);
        assert!(kafka.committed("visitors", "views") < Some(views as i64));
        if kills_worker {
            cluster.storm_workers("visitors").into_iter().for_each(kill_process);
            // SAFETY: as above. Once it runs again, it must find that its JVM has gone.
            unsafe { libc::kill(queries[0] as i32, libc::SIGCONT) };
        } else {
            queries.iter().copied().for_each(kill_process);
        }
        await_acks(views);
        let has_ended =
            || processes().iter().all(|it| !queries.contains(&it.id) || it.arguments.is_empty());
        cluster.wait_until("the old processes have ended", has_ended);

        // A replayed view changes no total, so one more for each page has them all written.
        produce(views..views + PAGES);
        views += PAGES;
        await_acks(views);
        assert_eq!(totals(), [views / PAGES; PAGES]);
    }
    views
}
