//! Folders, globs, tables and following.

use std::io::Write;
use std::time::{Duration, Instant};

use super::{Store, ids, input};
use crate::support::app::App;
use crate::support::hdfs::Hdfs;
use crate::support::minio::Minio;
use crate::support::wire::Wire;

pub(super) fn folders_globs_and_tables_are_read(store: &Store) {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(b"2,two\n3,three\n").unwrap();
    store.put("in/k=a%2Fb c+d/1.csv", "1,one");
    store.put("in/k=e/2.csv.gz", gzip.finish().unwrap());
    store.put("in/k=e/_SUCCESS", "");
    store.put("in/_temporary/9.csv", "9,nine\n");
    store.put("in2/9.csv", "9,nine\n");
    let read =
        |path: &str| store.start(&(input(&format!("path = '{path}'")) + "SELECT id FROM s")).end();
    assert_eq!(read("STORE/in").sorted_rows(), ["1", "2", "3"]);
    assert_eq!(read("STORE/in/k=*/*.gz").sorted_rows(), ["2", "3"]);
    assert_eq!(read("STORE/in*/**/9.csv").sorted_rows(), ["9", "9"]);
    read("STORE/i").failed_with(&["there is no file or folder", "/files/i"]);

    let joined = store.rows(
        "CREATE TABLE t (id BIGINT, word STRING, k STRING, size BIGINT METADATA FROM 'file.size',
            file STRING METADATA FROM 'file.path', now AS PROCTIME()) PARTITIONED BY (k)
            WITH ('connector' = 'filesystem', 'path' = 'STORE/in', 'format' = 'csv');
         CREATE TABLE words (id BIGINT, word STRING)
            WITH ('connector' = 'filesystem', 'path' = 'STORE/in/k=e', 'format' = 'csv');
         SELECT k, size, file, words.word FROM t
            JOIN words FOR SYSTEM_TIME AS OF t.now ON words.id = t.id + 2 WHERE size < 10;",
    );
    let file = store.files.url("/files/in/k=a%2Fb c+d/1.csv");
    assert_eq!(joined, [format!("a/b c+d,5,{file},three")]);

    store.put("sample/day=2024-02-09/people.csv", "name,age\nann,30\nbo,41\n");
    let sample = store.files.url("/files/sample/day=2024-02-09/people.csv");
    let inferred = store.stormcql(&["infer", &sample]).rows.join("\n");
    let rows = store.rows(&(inferred + "SELECT name, day FROM people WHERE age > 35"));
    assert_eq!(rows, ["bo,2024-02-09"]);
}

pub(super) fn replaced_files_are_followed_and_resumed(store: &Store) {
    let follow = input("path = 'STORE/followed', follow = true, listInterval = '200 ms'");
    let mut app = store.start(&(follow + "SELECT id FROM s"));
    app.await_message("waiting for one");
    store.put("followed/a.csv", "1,no line end");
    store.put("followed/b.csv", "2,x\n");
    store.put("followed/c.csv", "3,x\n");
    app.await_rows(3);
    // Of the same size, and perhaps within the same second.
    store.put("followed/b.csv", "4,x\n");
    app.await_rows(4);
    app.await_message("b.csv was truncated or replaced");
    assert_eq!(ids(app.rows()), [1, 2, 3, 4]);
    drop(app);

    let script = input("path = 'STORE/followed'")
        + "SET stormcql.checkpoint.uri = 'STORE/resumed'; SELECT id FROM s";
    assert_eq!(store.rows(&script), ["1", "3", "4"]);
    store.put("followed/b.csv", "5,x\n");
    store.put("followed/c.csv", "3,x\n6,x\n");
    store.put("followed/d.csv", "7,x\n");
    assert_eq!(store.rows(&script), ["5", "6", "7"]);
}

pub(super) fn what_hadoop_appends_is_followed(store: &Store, hdfs: &Hdfs) {
    store.put("appended/log.tmp", "0,x\n");
    let follow = input("path = 'STORE/appended', follow = true, listInterval = '200 ms'");
    let mut app = store.start(&(follow + "SELECT id FROM s WHERE id = 0 OR length(text) = 999"));
    app.await_rows(1);
    let mut shell = hdfs.shell();
    shell.args(["-appendToFile", "-", "/files/appended/log.tmp"]);
    let mut writer = App::spawn(shell);
    // The first block ends within a line, and the file is left open.
    writer.feed(&String::from_iter((1..5000).map(|id| format!("{id},{}\n", "x".repeat(999)))));
    assert!(app.await_rows(4000).len() < 5000);
    writer.end().sorted_rows();
    store.files.rename("/files/appended/log.tmp", "/files/appended/log").unwrap();
    app.await_rows(5000);
    store.put("appended/next", format!("5000,{}", "x".repeat(999)));
    assert_eq!(ids(app.await_rows(5001)), Vec::from_iter(0..5001));
    assert!(!app.messages().contains("warning"), "{}", app.messages());
}

pub(super) fn an_idle_application_only_lists(minio: &Minio) {
    let wire = Wire::start(minio.port);
    let store = Store { files: minio.files(), env: minio.env() };
    (0..20).for_each(|id| store.put(&format!("idle/in/{id}.csv"), format!("{id},x\n")));
    let script = input("path = 'STORE/idle/in', follow = true")
        + "CREATE OUTPUT STREAM o SINK FileOutput PROPERTIES (path = 'STORE/idle/out', rollInterval = '1 s');
           INSERT INTO o SELECT * FROM s";
    let watched = Store { files: minio.files(), env: minio.env_through(wire.port) };
    let mut app = watched.start(&script);
    app.wait_until("all is finished", |_| {
        let names = store.names("idle/out");
        !names.is_empty() && names.iter().all(|name| name.starts_with("part-"))
    });
    std::thread::sleep(Duration::from_secs(1));
    let (began, before) = (Instant::now(), wire.count(" HTTP/1.1"));
    std::thread::sleep(Duration::from_secs(6));
    let requests = wire.count(" HTTP/1.1") - before;
    assert!(requests as u64 <= began.elapsed().as_secs() / 2, "{requests} requests");
}
