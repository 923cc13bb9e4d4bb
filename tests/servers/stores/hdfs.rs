//! HDFS, alone and as a pair of NameNodes with Kerberos.

use std::fs::{self, File};
use std::io::{Cursor, ErrorKind};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use parquet::file::reader::SerializedFileReader;
use parquet::record::RowAccessor;
use serde_json::json;
use stormcql::jvm::Installation;
use stormcql::storage::{Address, FileSystem, is_away};

use super::contract;
use super::job::{Job, with};
use crate::side_by_side;
use crate::support::app::sorted;
use crate::support::cluster::{Cluster, NEWEST, java_for, kill_process, succeed};
use crate::support::hdfs::{self, Hdfs};
use crate::support::kdc::Kdc;
use crate::support::minio::{Minio, SECRET};
use crate::support::network::Network;
use crate::support::stores::{get, names, put};
use crate::support::wire::{Fault, Wire};

#[test]
#[ignore = "starts HDFS"]
fn one_name_node() {
    hdfs::class_path();
    let network = Network::create();
    let _inside = network.enter();
    let mut hdfs = Hdfs::start();
    side_by_side!(&hdfs =>
        keeps_the_contract,
        hadoop_reads_what_was_written,
        a_writer_whose_answer_is_lost_learns_whether_it_won,
        another_user_is_refused_at_once,
    );

    let mut job = Job::new("hdfs:///checkpoints", "");
    let mut app = job.run(&hdfs.env());
    job.feed();
    job.await_published(&mut app);
    job.feed();
    drop(app);
    let mut app = job.run(&hdfs.env());
    job.await_published(&mut app);

    hdfs.stop_data_node();
    job.feed();
    app.await_message("waiting for HDFS at localhost:");
    assert!(!job.is_published());
    hdfs.start_data_node();
    job.await_published(&mut app);
}

fn at(port: u16, variables: Vec<(String, String)>, patience: u64) -> Arc<dyn FileSystem> {
    let address = Address::remote(&format!("hdfs://localhost:{port}")).unwrap().unwrap();
    address.file_system_with(variables, Duration::from_secs(patience)).unwrap()
}

fn keeps_the_contract(hdfs: &Hdfs) {
    contract::check(&hdfs.files(), "/contract");
}

fn hadoop_reads_what_was_written(hdfs: &Hdfs) {
    put(&hdfs.files(), "/for/hadoop", contract::large());
    assert!(hdfs.dfs(&["-cat", "/for/hadoop"]) == contract::large());
    assert_eq!(hdfs.dfs(&["-stat", "%a %r", "/for", "/for/hadoop"]), b"755 0\n644 1\n");
}

fn a_writer_whose_answer_is_lost_learns_whether_it_won(hdfs: &Hdfs) {
    let wire = Wire::start(hdfs.ports[0]);
    let files = at(wire.port, hdfs.env(), 60);
    for (name, call, fault, wins) in [
        ("a", "rename2", Fault::LoseAnswer, true),
        ("a", "rename2", Fault::LoseAnswer, false),
        ("b", "rename2", Fault::LoseRequest, true),
        ("c", "create", Fault::LoseAnswer, true),
        ("d", "complete", Fault::LoseAnswer, true),
    ] {
        wire.spoil(call, fault);
        let won = files.put(&format!("/lost/{name}"), &mut Cursor::new("same"), false).unwrap();
        assert!(won == wins && wire.has_spoilt_all(), "{name}");
        assert_eq!(get(&files, &format!("/lost/{name}")), b"same");
    }
    assert_eq!(names(&files, "/lost"), ["a", "b", "c", "d"]);

    wire.spoil("delete", Fault::LoseRequest);
    assert!(is_away(&at(wire.port, hdfs.env(), 0).remove("/lost/a").unwrap_err()));
}

fn another_user_is_refused_at_once(hdfs: &Hdfs) {
    let files = at(hdfs.ports[0], with(hdfs.env(), "HADOOP_USER_NAME", "guest"), 60);
    let error = files.put("/mine", &mut Cursor::new(""), true).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::PermissionDenied);
    assert!(error.to_string().contains("user=guest") && !error.to_string().contains('\n'));
}

const TO_BOTH_STORES: &str = r#"
    CREATE OUTPUT STREAM landed SERDE ParquetSerDe SINK FileOutput
        PROPERTIES (path = "hdfs://tests/app/landed", rollInterval = "100 ms");
    CREATE OUTPUT STREAM copied SINK FileOutput
        PROPERTIES (path = "s3://tests/copied", rollInterval = "100 ms");
    INSERT INTO landed SELECT * FROM counts;
    INSERT INTO copied SELECT * FROM counts;"#;

/// The supervisor has no variables for either store, so the submitter's have to reach the tasks.
#[test]
#[ignore = "starts HDFS, a KDC, MinIO and a cluster"]
fn a_secure_pair_fails_over_under_an_application_on_a_cluster() {
    hdfs::class_path();
    let (storm, network) = (Installation::fetch(NEWEST).unwrap(), Network::create());
    let _inside = network.enter();
    let (kdc, minio) = (Kdc::start(), Minio::start());
    let mut hdfs = Hdfs::start_secure_pair(&kdc);
    hdfs.dfs(&["-chmod", "777", "/"]);
    logins_without_a_keytab(&hdfs, &kdc);

    let machine = json!({ "KRB5_CONFIG": kdc.config, "AWS_EC2_METADATA_DISABLED": "true" });
    let conf = json!({ "topology.environment": machine });
    let cluster = Cluster::start_on(network, java_for(&storm), storm, 1, conf);
    let mut job = Job::new("hdfs://tests/app/checkpoints", TO_BOTH_STORES);
    cluster.write("job.cql", &job.script);
    let own_conf = cluster.work().join("conf");
    succeed(Command::new("cp").arg("-r").arg(hdfs.conf_dir()).arg(&own_conf));
    // Its first ticket has run out by the time that it meets the second NameNode.
    let keytab = kdc.keytab_with_lifetime("app", 20);
    let mut submit = cluster.stormcql(&["submit", "job.cql"]);
    submit.envs(hdfs.env()).envs(minio.env());
    succeed(submit.env("HADOOP_CONF_DIR", &own_conf).env("KRB5_CLIENT_KTNAME", &keytab));
    fs::remove_dir_all(own_conf).unwrap();
    job.feed();
    cluster.wait_until("the counts are published", || job.is_published());

    // Frozen, as one is whose machine has gone: it refuses nothing, and answers nothing.
    hdfs.signal_name_node(0, libc::SIGSTOP);
    job.feed();
    cluster.wait_until("status shows the outage", || {
        cluster.status("job")["problems"].to_string().contains("HDFS at tests")
    });
    hdfs.make_active(1);
    cluster.wait_until("the counts are published after the failover", || job.is_published());
    let mut listing = cluster.stormcql(&["checkpoints", "job.cql"]);
    succeed(listing.envs(hdfs.env()).env("KRB5_CLIENT_KTNAME", keytab));
    hdfs.stop_name_node(0);

    job.feed();
    cluster.task_processes("job").into_iter().for_each(kill_process);
    let bucket = minio.files();
    let copied = || {
        let parts = names(&bucket, "/copied").into_iter().filter(|it| it.starts_with("part-"));
        let text: Vec<u8> = parts.flat_map(|it| get(&bucket, &format!("/copied/{it}"))).collect();
        sorted(String::from_utf8(text).unwrap().lines().map(String::from).collect())
    };
    cluster
        .wait_until("the counts are on S3", || job.is_published() && copied().len() >= job.lines);
    assert_eq!(copied(), job.expected());
    cluster.wait_until("the counts are on HDFS", || landed(&hdfs, &job).len() >= job.lines);
    assert_eq!(landed(&hdfs, &job), job.expected());
    assert!(!cluster.worker_logs().contains(SECRET));
}

fn logins_without_a_keytab(hdfs: &Hdfs, kdc: &Kdc) {
    let mut job = Job::new("hdfs://tests/visitor", "");
    let no_ticket = with(hdfs.env(), "KRB5CCNAME", "MEMORY:none");
    job.run(&no_ticket).end().failed_with(&["hdfs://tests/visitor/job", "run kinit"]);
    let unconfigured = at(hdfs.ports[0], Vec::new(), 0).list("/").unwrap_err().to_string();
    assert!(unconfigured.contains("Kerberos, and HADOOP_CONF_DIR"), "{unconfigured}");

    let tickets = kdc.ticket_cache("visitor");
    let mut app = job.run(&with(hdfs.env(), "KRB5CCNAME", tickets.to_str().unwrap()));
    job.feed();
    job.await_published(&mut app);
}

/// The rows of the Parquet files, as Hadoop fetches them.
fn landed(hdfs: &Hdfs, job: &Job) -> Vec<String> {
    let folder = tempfile::tempdir_in(job.folder()).unwrap();
    hdfs.dfs(&["-get", "/app/landed/part-*", folder.path().to_str().unwrap()]);
    let parts = glob::glob(folder.path().join("part-*").to_str().unwrap()).unwrap().flatten();
    let rows = parts.flat_map(|part| SerializedFileReader::new(File::open(part).unwrap()).unwrap());
    sorted(rows.map(|row| row.unwrap().get_long(0).unwrap().to_string()).collect())
}
