//! S3, on MinIO.

use std::io::{Cursor, ErrorKind};
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use stormcql::storage::{Address, FileSystem, is_away};

use super::contract;
use super::job::{Job, with};
use crate::side_by_side;
use crate::support::app::App;
use crate::support::minio::{Minio, ROOT};
use crate::support::stores::{get, names, put};
use crate::support::wire::{Fault, Wire};

#[test]
#[ignore = "needs MinIO"]
fn a_bucket() {
    let minio = Minio::start();
    side_by_side!(&minio =>
        keeps_the_contract,
        a_long_listing_is_whole,
        a_writer_whose_answer_is_lost_learns_whether_it_won,
        large_files_survive_failed_requests,
        a_server_that_heeds_no_condition_is_refused,
        wrong_settings_are_named_at_once,
        the_example_goes_on_where_it_stopped,
    );
}

fn through(wire: &Wire, minio: &Minio, patience: Duration) -> Arc<dyn FileSystem> {
    let bucket = Address::remote(ROOT).unwrap().unwrap();
    bucket.file_system_with(minio.env_through(wire.port), patience).unwrap()
}

fn keeps_the_contract(minio: &Minio) {
    contract::check(&minio.files(), "/contract");
}

fn a_long_listing_is_whole(minio: &Minio) {
    let (files, expected) = (minio.files(), Vec::from_iter((1000..2010).map(|it| it.to_string())));
    expected.iter().for_each(|name| put(&files, &format!("/long/{name}"), ""));
    assert_eq!(names(&files, "/long"), expected);
    files.remove_all("/long").unwrap();
    assert_eq!(files.list("/long").unwrap(), []);
}

fn a_writer_whose_answer_is_lost_learns_whether_it_won(minio: &Minio) {
    let wire = Wire::start(minio.port);
    let files = through(&wire, minio, Duration::from_secs(60));
    // The same content each time, as two tasks' records may have.
    for (name, fault, wins) in [
        ("a", Fault::LoseAnswer, true),
        ("a", Fault::LoseAnswer, false),
        ("a", Fault::LoseRequest, false),
        ("b", Fault::LoseRequest, true),
        ("c", Fault::Answer(503), true),
    ] {
        wire.spoil(&format!("PUT /tests/lost/{name} "), fault);
        let won = files.put(&format!("/lost/{name}"), &mut Cursor::new("same"), false).unwrap();
        assert!(won == wins && wire.has_spoilt_all(), "{name}");
    }
    assert_eq!(names(&files, "/lost"), ["a", "b", "c"]);

    wire.spoil("GET ", Fault::Answer(503));
    assert!(is_away(&through(&wire, minio, Duration::ZERO).list("/lost").unwrap_err()));
}

fn large_files_survive_failed_requests(minio: &Minio) {
    let wire = Wire::start(minio.port);
    let files = through(&wire, minio, Duration::from_secs(60));
    wire.spoil("partNumber=1", Fault::LoseRequest);
    wire.spoil("partNumber=2", Fault::LoseAnswer);
    wire.spoil("POST /tests/parts/a?uploadId", Fault::LoseAnswer);
    wire.spoil("PUT /tests/parts/b ", Fault::Answer(404));
    wire.spoil("PUT /tests/parts/b ", Fault::LoseAnswer);
    wire.spoil("bytes=262144-", Fault::LoseAnswer);
    put(&files, "/parts/a", contract::large());
    files.rename("/parts/a", "/parts/b").unwrap();
    assert!(get(&files, "/parts/b") == contract::large() && wire.has_spoilt_all());
    assert_eq!(names(&files, "/parts"), ["b"]);
}

fn a_server_that_heeds_no_condition_is_refused(minio: &Minio) {
    let wire = Wire::start(minio.port);
    wire.spoil("if-none-match: *", Fault::Answer(200));
    let files = through(&wire, minio, Duration::from_secs(60));
    let error = files.put("/heedless/a", &mut Cursor::new(""), false).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported, "{error}");
    assert_eq!(names(&files, "/heedless"), [""; 0]);
}

fn wrong_settings_are_named_at_once(minio: &Minio) {
    let job = Job::new("s3a://tests/wrong", "");
    let wrong_key = with(minio.env(), "AWS_SECRET_ACCESS_KEY", "marker-wrong");
    job.run(&wrong_key).end().failed_with(&["s3a://tests/wrong/job", "SignatureDoesNotMatch"]);
    let pasted = with(minio.env(), "AWS_ACCESS_KEY_ID", "tester\n");
    job.run(&pasted).end().failed_with(&["AWS_ACCESS_KEY_ID holds a line break"]);
    let no_bucket = Job::new("s3://absent/x", "");
    no_bucket.run(&minio.env()).end().failed_with(&["s3://absent/x/job", "NoSuchBucket"]);
}

fn the_example_goes_on_where_it_stopped(minio: &Minio) {
    let stormcql = |arguments: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_stormcql"));
        command.args(arguments).arg("examples/on_s3.cql").current_dir(env!("CARGO_MANIFEST_DIR"));
        command.envs(minio.env()).env("BUCKET", "tests");
        App::spawn(command).end()
    };
    let run = || stormcql(&["run", "--engine=direct", "--for=2s"]);
    let (first, second) = (run(), run());
    assert!(second.messages.contains("resuming from checkpoint"), "{}", second.messages);
    let counts = [first.sorted_rows(), second.sorted_rows()].concat();
    let mut counts = Vec::from_iter(counts.iter().map(|row| row.parse::<usize>().unwrap()));
    counts.sort();
    assert!(!second.rows.is_empty() && counts == Vec::from_iter(1..=counts.len()), "{counts:?}");
    assert!(stormcql(&["checkpoints"]).sorted_rows().len() > 1);
}

#[test]
#[ignore = "needs MinIO"]
fn checkpoints_over_tls_come_through_kills_and_outages() {
    let mut minio = Minio::start_with_tls();
    let mut job = Job::new("s3://tests/checkpoints", "");
    let untrusting = with(minio.env(), "AWS_CA_BUNDLE", "");
    job.run(&untrusting).end().failed_with(&["certificate is not trusted", "AWS_CA_BUNDLE"]);

    for _ in 0..3 {
        let mut app = job.run(&minio.env());
        job.feed();
        job.await_published(&mut app);
        job.feed();
        std::thread::sleep(Duration::from_millis(fastrand::u64(..500)));
    }
    let mut app = job.run(&minio.env());
    job.await_published(&mut app);
    minio.stop();
    job.feed();
    let server = format!("S3 at https://127.0.0.1:{}", minio.port);
    app.await_message(&format!("waiting for {server}"));
    assert!(!job.is_published());
    minio.start_again();
    job.await_published(&mut app);
    app.await_message(&format!("{server} answers again"));
    app.signal(libc::SIGINT);
    assert!(!app.end().messages.contains("marker-"));
}
