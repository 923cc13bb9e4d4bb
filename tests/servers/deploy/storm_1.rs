//! What Storm 1 does otherwise than Storm 2.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::tally::{self, INPUT, SCRIPT, await_counts, fail_to_replace, feed};
use crate::support::cluster::{Cluster, java_for, kill_process, succeed};
use crate::support::network::Network;

#[test]
#[ignore = "starts a Storm cluster, and needs Java 8 in STORMCQL_JAVA8_HOME"]
fn neither_a_stall_nor_new_credentials_change_a_result() {
    let conf = json!({
        "topology.message.timeout.secs": 2,
        "nimbus.topology.validator": "HouseRules",
        "nimbus.authorizer": "HouseRules",
        // ZooKeeper keeps each application's credentials from all others. The ACL has the payload's SHA-1.
        "storm.zookeeper.auth.scheme": "digest",
        "storm.zookeeper.auth.payload": "storm:secret",
        "storm.zookeeper.superACL": "digest:storm:jTZg6y+meeRlzuZs+/JjMmmZIlk=",
    });
    let home = tempfile::tempdir().unwrap();
    let storm = tally::storm_with_house_rules("1.2.4", home.path());
    let cluster = Cluster::start_on(Network::create(), java_for(&storm), storm, 2, conf);
    let jar = tally::package(&cluster, "tally", SCRIPT);
    feed(&cluster, 1);
    succeed(cluster.storm_jar(&jar).env("IN", INPUT));
    await_counts(&cluster, [1]);

    // An acker with ticks would forget the rows within two timeouts, and their source would send
    // them again two seconds after the stall.
    let sink = tally::process(&cluster, "shown[0]");
    // SAFETY: kill takes no pointers.
    let signal = |signal| assert_eq!(unsafe { libc::kill(sink as i32, signal) }, 0);
    signal(libc::SIGSTOP);
    feed(&cluster, 10);
    sleep(Duration::from_secs(7));
    signal(libc::SIGCONT);
    await_counts(&cluster, 1..=11);
    sleep(Duration::from_secs(5));
    await_counts(&cluster, 1..=11);

    // With no checkpoints, the source's end is its JVM's. The next counts the file anew, if it
    // still knows its name.
    let mut upload = cluster.storm(&jar, &[]);
    succeed(upload.args([
        "org.apache.storm.command.upload_credentials",
        "tally",
        "TGT",
        "renewed",
    ]));
    kill_process(tally::process(&cluster, "numbers[0]"));
    await_counts(&cluster, (1..=11).chain(1..=11));

    fail_to_replace(&mut cluster.storm_jar(&jar));
    await_counts(&cluster, (1..=11).cycle().take(33));
    super::lifecycle::a_lone_spout_takes_a_checkpoint_as_it_pauses(&cluster);
}

#[test]
#[ignore = "needs Java 8 in STORMCQL_JAVA8_HOME"]
fn query_bolts_do_what_they_do_on_storm_2() {
    crate::support::query_bolts::check_on(&stormcql::jvm::Installation::fetch("1.2.4").unwrap());
}
