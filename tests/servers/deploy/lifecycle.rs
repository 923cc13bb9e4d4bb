//! An application from its submission to its end, and what is refused on the way.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use super::{KEYED_JAR, assert_refused, component};
use crate::support::cluster::{Cluster, kill_process, processes, succeed};
use crate::support::network::Network;
use crate::support::user::compile;

fn script(label: &str) -> String {
    format!(
        r#"CREATE INPUT STREAM lines (word STRING) SOURCE FileInput
               PROPERTIES (path = "{label}.txt", follow = true);
           CREATE OUTPUT STREAM shown SINK ConsoleOutput;
           INSERT INTO shown SELECT '{label}', word FROM lines;
           SUBMIT APPLICATION echo;"#
    )
}

fn append(cluster: &Cluster, label: &str, word: &str) {
    let path = cluster.work().join(format!("{label}.txt"));
    writeln!(File::options().create(true).append(true).open(path).unwrap(), "{word}").unwrap();
}

fn wait_for_row(cluster: &Cluster, row: &str) {
    cluster.wait_until(&format!("{row} is in a log"), || cluster.worker_logs().contains(row));
}

#[test]
#[ignore = "starts a Storm cluster"]
fn submit_pause_rebalance_replace_and_kill() {
    let cluster = Cluster::start();
    for label in ["old", "new"] {
        cluster.write(&format!("{label}.cql"), script(label));
        append(&cluster, label, "first");
    }
    let submitted = succeed(&mut cluster.stormcql(&["submit", "old.cql"]));
    assert_eq!(String::from_utf8_lossy(&submitted.stdout), "Submitted echo\n");
    assert_eq!(String::from_utf8_lossy(&submitted.stderr), "");
    wait_for_row(&cluster, "old,first");
    cluster.wait_until("the row is counted", || {
        component(&cluster.status("echo"), "shown")["rows_in"] == 1
    });
    let table = cluster.run(&["status", "echo"]);
    assert!(table.starts_with("echo: ACTIVE") && table.contains("/worker.log"), "{table}");

    let first =
        cluster.write("first.jar", compile(&["tests/servers/deploy/FirstRelease.java"], &[]));
    succeed(cluster.storm(&first, &[]).arg("FirstRelease"));

    cluster.run(&["deactivate", "echo"]);
    cluster.wait_until("the source has paused", || {
        cluster.worker_logs().contains("Deactivating spout lines")
    });
    append(&cluster, "old", "paused");
    thread::sleep(Duration::from_secs(1));
    assert_eq!(cluster.status("echo")["status"], "INACTIVE");
    assert!(!cluster.worker_logs().contains("old,paused"));
    cluster.run(&["activate", "echo"]);
    wait_for_row(&cluster, "old,paused");
    status_reads_the_first_release(&cluster);

    cluster.run(&["rebalance", "echo", "--workers", "2", "--wait", "0"]);
    cluster.wait_until("there are two workers", || cluster.storm_workers("echo").len() == 2);
    append(&cluster, "old", "spread");
    wait_for_row(&cluster, "old,spread");

    // A replacement that is refused leaves the running one alone.
    let before = cluster.status("echo");
    assert_refused(&mut cluster.stormcql(&["submit", "new.cql"]), "CQL-03001");
    let wrong_type = ["submit", "new.cql", "--force", "--set", "topology.debug=often"];
    assert_refused(&mut cluster.stormcql(&wrong_type), "topology.debug");
    let mut unset = cluster.storm_jar(&KEYED_JAR);
    unset.args(["echo", "--force"]).env_remove("IN").env_remove("OUT");
    assert_refused(&mut unset, "not set: IN, OUT");
    let after = cluster.status("echo");
    assert_eq!((&after["id"], after["status"].as_str()), (&before["id"], Some("ACTIVE")));

    cluster.run(&[
        "submit",
        "new.cql",
        "--force",
        "--set",
        "streaming.storm.killtask.waitseconds=1",
    ]);
    wait_for_row(&cluster, "new,first");
    assert_ne!(cluster.status("echo")["id"], before["id"]);
    cluster.kill("echo");
    assert_refused(&mut cluster.stormcql(&["status", "echo"]), "CQL-03002");
    a_lone_spout_takes_a_checkpoint_as_it_pauses(&cluster);
}

/// With its sink chained, it has no task downstream whose answers would give it a turn.
pub fn a_lone_spout_takes_a_checkpoint_as_it_pauses(cluster: &Cluster) {
    let store = cluster.work().join("store");
    let settings = format!(
        "SET stormcql.chaining = true; SET stormcql.checkpoint.interval = '1 h';
         SET stormcql.checkpoint.uri = '{}';",
        store.display()
    );
    let input = cluster.work().join("lone.txt");
    let script = settings + &script("lone").replace("lone.txt", input.to_str().unwrap());
    let jar = super::tally::package(cluster, "lone", &script);
    append(cluster, "lone", "first");
    let too_late =
        ["--set", "stormcql.parallel.lines-to-shown=2", "--set", "stormcql.parallel.shown=2"];
    let said = succeed(cluster.storm_jar(&jar).args(too_late)).stderr;
    assert_eq!(String::from_utf8_lossy(&said).matches("has no effect").count(), 2);
    wait_for_row(cluster, "lone,first");
    let manifest = store.join("echo/checkpoints/1-1/manifest");
    assert!(!manifest.exists());
    cluster.run(&["deactivate", "echo"]);
    cluster.wait_until("it has taken a checkpoint", || manifest.exists());
    cluster.kill("echo");
}

fn status_reads_the_first_release(cluster: &Cluster) {
    cluster.wait_until("its sums are read", || {
        component(&cluster.status("first"), "s")["rows_out"] == 4
    });
    let table = cluster.run(&["status", "first"]);
    assert!(table.contains("Latest rejects:\n  s: a.csv:2: bad"), "{table}");
    assert!(!table.contains("Latest errors"), "{table}");
    let check = cluster.run(&["status", "first", "--check"]);
    assert!(check.starts_with("first is well, as far as it tells: submit it again"), "{check}");
    cluster.kill("first");
}

#[test]
#[ignore = "starts a Storm cluster"]
fn refusals_are_one_line() {
    let cluster = Cluster::start();
    cluster.write("echo.cql", script("echo"));
    assert_refused(
        &mut cluster.stormcql(&["submit", "echo.cql", "--name", "a.b"]),
        "cannot be the name",
    );
    assert_refused(&mut cluster.stormcql(&["kill", "nobody"]), "CQL-03002");
    for (setting, words) in [
        ("stormcql.parallel.bid=2", "names no component"),
        ("stormcql.parallel.bids=0", "from 1 to 256"),
        ("stormcql.chekpoint.uri=/x", "not a setting"),
        ("stormcql.chaining=true", "not a setting"),
        ("stormcql.state.maxBytes=lots", "stormcql.state.max"),
        ("topology.worker.max.heap.size.mb=150", "must be at least 192"),
        ("topology.acker.executors=0", "topology.acker.executors"),
    ] {
        assert_refused(cluster.storm_jar(&KEYED_JAR).args(["--set", setting]), words);
    }

    // This takes all four slots. Its JVMs have too small a heap to start, so they cost nothing.
    let filler = ["streaming.storm.worker.number=4", "topology.worker.childopts=-Xmx1k"];
    cluster.run(&["submit", "echo.cql", "--set", filler[0], "--set", filler[1]]);
    cluster.wait_until("the slots are taken", || {
        cluster.run(&["doctor"]).contains("0 of 4 slots free")
    });
    assert_refused(
        &mut cluster.stormcql(&["submit", "echo.cql", "--name", "more"]),
        "no free slot",
    );

    cluster.stop_nimbus();
    assert_refused(&mut cluster.stormcql(&["list"]), "cannot reach Nimbus at localhost:6627");
    assert_refused(&mut cluster.stormcql(&["submit", "echo.cql", "--force"]), "CQL-03007");
    assert_refused(&mut cluster.storm_jar(&KEYED_JAR), "CQL-03007");
    cluster.start_nimbus();
    let leads = || cluster.stormcql(&["list"]).output().unwrap().status.success();
    cluster.wait_until("Nimbus leads again", leads);

    // Nothing listens on 127.0.0.2, and the script's setting yields to the command line.
    let elsewhere = ["submit", "echo.cql", "--set", "streaming.storm.nimbus.host=127.0.0.2"];
    assert_refused(&mut cluster.stormcql(&elsewhere), "Nimbus at 127.0.0.2:6627");
    let mut either = cluster.stormcql(&elsewhere);
    assert_refused(
        either.args(["--nimbus", "127.0.0.2,localhost:6627"]),
        "already on localhost:6627",
    );
    cluster.kill("echo");
}

#[test]
#[ignore = "starts a Storm cluster"]
fn the_cluster_command_listens_on_loopback_and_leaves_nothing_when_killed() {
    stormcql::jvm::Installation::find_or_fetch().unwrap();
    let (network, dir) = (Network::create(), tempfile::tempdir().unwrap());
    let mut command = network.command(env!("CARGO_BIN_EXE_stormcql"));
    command.args(["cluster", "--slots", "1", "--dir"]).arg(dir.path()).stdout(Stdio::piped());
    let mut cluster = command.spawn().unwrap();
    let ready = BufReader::new(cluster.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert!(ready.contains("is ready, with Nimbus at localhost:6627 and 1 slot"), "{ready}");

    let sockets = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/{}/net/{table}", cluster.id())));
    let sockets: String = sockets.into_iter().flatten().collect();
    for port in [2181, 6627, 6628] {
        // 127.0.0.1 and the port, no peer, listening.
        let listening = |line: &str| {
            line.contains(&format!("0100007F:{port:04X} ")) && line.contains(":0000 0A")
        };
        assert!(sockets.lines().any(listening), "{port} in {sockets}");
    }

    let home = format!("-Dstorm.home={}", dir.path().display());
    let daemons = || processes().iter().filter(|process| process.arguments.contains(&home)).count();
    assert_eq!(daemons(), 3);
    kill_process(cluster.id());
    cluster.wait().unwrap();
    assert!((0..300).any(|_| {
        thread::sleep(Duration::from_millis(100));
        daemons() == 0
    }));
}
