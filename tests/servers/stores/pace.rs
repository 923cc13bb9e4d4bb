//! What checkpoints on a server cost the rows, and the server.

use std::fs::File;
use std::io::Write;
use std::time::{Duration, Instant};

use tempfile::TempDir;

use crate::support::app::{App, finished_rows};
use crate::support::minio::Minio;
use crate::support::wire::Wire;

const SCRIPT: &str = "
    SET stormcql.checkpoint.uri = 's3://tests/pace'; SET stormcql.checkpoint.interval = '200ms';
    CREATE INPUT STREAM a (n INT) SOURCE FileInput PROPERTIES (path = '${env:DIR}/a', follow = true);
    CREATE INPUT STREAM b (n INT) SOURCE FileInput PROPERTIES (path = '${env:DIR}/b', follow = true);
    CREATE OUTPUT STREAM landed SINK FileOutput PROPERTIES (path = '${env:DIR}/out');
    CREATE STREAM counts (n LONG);
    INSERT INTO counts SELECT count(*) FROM (SELECT n FROM a UNION ALL SELECT n FROM b);
    INSERT INTO landed SELECT n FROM counts;
    SELECT n FROM counts";

#[test]
#[ignore = "needs MinIO"]
fn rows_pass_a_frozen_store_and_an_idle_application_only_looks_at_it() {
    let (minio, dir) = (Minio::start(), TempDir::new().unwrap());
    let wire = Wire::start(minio.port);
    let mut inputs = ["a", "b"].map(|name| File::create(dir.path().join(name)).unwrap());
    let mut variables = minio.env_through(wire.port);
    variables.push(("DIR".into(), dir.path().display().to_string()));
    let variables = Vec::from_iter(variables.iter().map(|(name, value)| (&**name, &**value)));
    let mut app = App::start(SCRIPT, &variables);
    let mut pass_rows = |app: &mut App, seconds| {
        let began = Instant::now();
        while began.elapsed() < Duration::from_secs(seconds) {
            let count = app.rows().len();
            inputs.iter_mut().for_each(|input| input.write_all(b"1\n").unwrap());
            app.await_rows(count + 2);
        }
    };
    let published = || finished_rows(&dir.path().join("out")).len();
    let await_published =
        |app: &mut App| app.wait_until("a checkpoint", |app| published() == app.rows().len());

    pass_rows(&mut app, 2);
    minio.signal(libc::SIGSTOP);
    pass_rows(&mut app, 3);
    assert!(published() < app.rows().len());
    minio.signal(libc::SIGCONT);
    await_published(&mut app);

    // One more checkpoint shows that nothing has changed.
    let (mut writes, mut since, mut requests) = (0, Instant::now(), 0);
    app.wait_until("a rest", |_| {
        let written = wire.count("PUT /") + wire.count("POST /") + wire.count("DELETE /");
        if std::mem::replace(&mut writes, written) != written {
            (since, requests) = (Instant::now(), wire.count(" HTTP/1.1"));
        }
        since.elapsed() > Duration::from_secs(10)
    });
    let requests = wire.count(" HTTP/1.1") - requests;
    println!("{requests} requests in the 10 s after the last write");
    // The last pruning and the other spout's wait for it end within that time too.
    assert!(requests < 20, "{requests} requests");

    pass_rows(&mut app, 1);
    await_published(&mut app);
    app.signal(libc::SIGINT);
    assert!(!app.end().messages.contains("going back"));
}
