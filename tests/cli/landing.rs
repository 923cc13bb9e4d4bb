//! FileOutput's partitions, compression, `_SUCCESS` and Parquet, also through kills.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use parquet::file::reader::{FileReader, SerializedFileReader};
use stormcql::checkpoint::{self, Store};
use stormcql::storage;

use crate::checkpoints::{add_rows, arguments};
use crate::folder::Folder;
use crate::support::app::{App, sorted};

const CHECKPOINTS: &str =
    "SET stormcql.checkpoint.uri = 'store'; SET stormcql.checkpoint.interval = '100ms';";

/// Copies `in.csv` to the folder `out`. With FOLLOW set, it does not end.
fn script(columns: &str, watermark: &str, serde: &str, properties: &str) -> String {
    format!(
        "CREATE INPUT STREAM s ({columns}) {watermark} SERDE CsvSerDe
            SOURCE FileInput PROPERTIES (path = 'in.csv', follow = '${{env:FOLLOW:-false}}');
        CREATE OUTPUT STREAM o SERDE {serde} SINK FileOutput PROPERTIES (path = 'out', {properties});
        INSERT INTO o SELECT * FROM s;"
    )
}

fn follow(folder: &Folder, more: &[&str]) -> App {
    let mut command = folder.command(&arguments(more));
    command.env("FOLLOW", "true");
    App::spawn(command)
}

fn files(root: &Path, name: &str) -> Vec<PathBuf> {
    glob::glob(root.join("**").join(name).to_str().unwrap()).unwrap().flatten().collect()
}

fn records(part: &Path) -> Vec<String> {
    let (mut file, mut text) = (File::open(part).unwrap(), String::new());
    match part.extension().unwrap().to_str().unwrap() {
        "parquet" => {
            let rows = SerializedFileReader::new(file).unwrap().into_iter();
            return rows.map(|row| row.unwrap().to_string()).collect();
        }
        "gz" => flate2::read::GzDecoder::new(file).read_to_string(&mut text),
        "zst" => zstd::Decoder::new(file).unwrap().read_to_string(&mut text),
        _ => file.read_to_string(&mut text),
    }
    .unwrap();
    text.lines().map(String::from).collect()
}

fn folder_of(path: &Path, root: &Path) -> String {
    path.parent().unwrap().strip_prefix(root).unwrap().display().to_string()
}

/// Each visible record, after its folder.
fn landed(root: &Path) -> Vec<String> {
    let of_part = |part: PathBuf| {
        records(&part).into_iter().map(move |it| format!("{} {it}", folder_of(&part, root)))
    };
    sorted(files(root, "part-*").into_iter().flat_map(of_part).collect())
}

fn succeeded(root: &Path) -> Vec<String> {
    files(root, "_SUCCESS").iter().map(|path| folder_of(path, root)).collect()
}

#[test]
fn a_value_stays_one_folder_name_whatever_it_holds() {
    let long = "x".repeat(254);
    let rows = format!(
        r#"{{"k":"../a/b","n":1}} {{"n":2}} {{"k":"","n":3}} {{"k":"__HIVE_DEFAULT_PARTITION__","n":4}}
        {{"k":"é 5%=\n\u0000","n":5}} {{"k":"Null","n":6}} {{"k":"{long}","n":7}} {{"k":"..","n":8}}"#
    );
    let script = script("k STRING, n INT", "", "CsvSerDe", "partitionBy = 'K'");
    let script = script.replacen("CsvSerDe", "JsonSerDe PROPERTIES (multiline = true)", 1);
    let folder = Folder::new().with("app.cql", script).with("in.csv", rows);
    let ended = App::spawn(folder.command(&arguments(&[]))).end();
    assert!(ended.messages.contains("is too long for a folder"), "{}", ended.messages);
    assert!(ended.messages.contains("k=, which Spark refuses"), "{}", ended.messages);
    assert_eq!(
        landed(&folder.path().join("out")),
        [
            "k= 3",
            "k=%4Eull 6",
            "k=%5F_HIVE_DEFAULT_PARTITION__ 4",
            "k=.. 8",
            "k=..%2Fa%2Fb 1",
            "k=__HIVE_DEFAULT_PARTITION__ 2",
            "k=é 5%25%3D%0A%00 5",
        ]
    );
}

#[test]
fn the_part_that_is_longest_unused_makes_room() {
    let script = script("k STRING, n INT", "", "CsvSerDe", "partitionBy = 'k', maxOpenParts = 2");
    let folder = Folder::new().with("app.cql", script).with("in.csv", "a,1\nb,2\na,3\nc,4\n");
    let (out, mut app) = (folder.path().join("out"), follow(&folder, &[]));
    app.wait_until("a part for c", |_| !files(&out, "k=c/.part-*").is_empty());
    assert_eq!(landed(&out), ["k=b 2"]);
    assert_eq!(files(&out, ".part-*").len(), 2);
}

/// Adds rows while it kills the application again and again, and then lets it end.
fn survives_kills(serde: &str, properties: &str, record: fn(usize) -> String) {
    let properties = format!("partitionBy = 'k', {properties}");
    let script = script("k INT, n INT, a ARRAY<INT>", "", serde, &properties);
    let folder = Folder::new().with("app.cql", format!("{CHECKPOINTS} {script}"));
    let (out, mut expected) = (folder.path().join("out"), Vec::new());
    let mut add = || {
        let numbers = expected.len()..expected.len() + 20;
        let rows = numbers.clone().map(|n| format!("{},{n},[{n}]\n", n / 7 % 5));
        add_rows(&folder, &rows.collect::<String>());
        expected.extend(numbers.map(|n| format!("k={} {}", n / 7 % 5, record(n))));
    };
    for round in 0..8 {
        add();
        let tasks = format!("--set=streaming.common.parallel.number={}", round % 3 + 1);
        let (before, mut app) = (files(&out, "part-*").len(), follow(&folder, &[&tasks]));
        // Every other kill comes at any time, perhaps during recovery.
        app.wait_until("a new part", |_| {
            add();
            round % 2 == 1 || files(&out, "part-*").len() > before
        });
        for _ in 0..fastrand::u32(..40) {
            add();
            std::thread::sleep(Duration::from_millis(10));
        }
        drop(app);
        assert!(landed(&out).is_sorted_by(|a, b| a < b), "a row is there twice");
    }
    folder.prints(&arguments(&[]));
    assert_eq!(landed(&out), sorted(expected));
    assert_eq!(files(&out, ".part-*"), [""; 0].map(PathBuf::from));
}

#[test]
fn kills_lose_and_repeat_no_row_of_partitioned_parquet() {
    let record = |n| format!("{{n: {n}, a: [{n}]}}");
    survives_kills("ParquetSerDe", "rollInterval = '250 ms'", record);
    survives_kills("ParquetSerDe", "maxOpenParts = 4", record);
}

#[test]
fn kills_lose_and_repeat_no_row_of_text() {
    let record = |n| format!("{n},[{n}]");
    survives_kills("CsvSerDe", "rollInterval = '250 ms'", record);
    survives_kills("CsvSerDe", "rollSize = '300', compression = 'zstd'", record);
}

/// Waits until the application has taken all the checkpoints that it has a use for.
fn await_checkpoints(app: &mut App, folder: &Folder, after: u64) -> u64 {
    let path = folder.path().join("store/app").display().to_string();
    let store = Store::new(Arc::new(checkpoint::Folder { files: Arc::new(storage::Local), path }));
    let record = || store.newest().unwrap().1;
    app.wait_until("checkpoints", |_| record().is_resting() && record().complete.number > after);
    record().complete.number
}

#[test]
fn a_part_spans_checkpoints_and_keeps_its_format_when_the_script_is_edited() {
    let app = |columns, serde| {
        format!("{CHECKPOINTS} {}", script(columns, "", serde, "rollInterval = '1 h'"))
    };
    let folder = Folder::new().with("app.cql", app("n INT", "ParquetSerDe")).with("in.csv", "1\n");
    let (out, mut running) = (folder.path().join("out"), follow(&folder, &[]));
    running.wait_until("a part", |_| !files(&out, ".part-*").is_empty());
    let first = await_checkpoints(&mut running, &folder, 0);
    add_rows(&folder, "2\n");
    let length = || fs::metadata(&files(&out, ".part-*")[0]).unwrap().len();
    let before = length();
    running.wait_until("the second row", |_| length() > before);
    await_checkpoints(&mut running, &folder, first);
    drop(running);
    assert!(landed(&out).is_empty());

    let folder = folder.with("app.cql", app("n INT", "JsonSerDe"));
    add_rows(&folder, "3\n");
    let mut running = follow(&folder, &[]);
    running.wait_until("a part", |_| !files(&out, ".part-*.jsonl.*").is_empty());
    running.signal(libc::SIGTERM);
    running.end();
    assert_eq!(landed(&out), [r#" {"n":3}"#, " {n: 1}", " {n: 2}"]);
    assert_eq!(files(&out, "part-*").len(), 2);
}

#[test]
fn without_checkpoints_a_dead_tasks_rows_are_finished_up_to_the_last_whole_one() {
    for (serde, compression, expected) in
        [("ParquetSerDe", "zstd", "k=a {n: 1}"), ("CsvSerDe", "gzip", "k=a 1")]
    {
        let properties = format!("partitionBy = 'k', compression = '{compression}'");
        let script = script("k STRING, n INT", "", serde, &properties);
        let folder = Folder::new().with("app.cql", script).with("in.csv", "a,1\na,2\n");
        let (out, mut app) = (folder.path().join("out"), follow(&folder, &[]));
        let length = |part: &PathBuf| fs::metadata(part).unwrap().len();
        app.wait_until("rows", |_| files(&out, ".part-*").iter().any(|it| length(it) > 0));
        drop(app);
        let part = &files(&out, ".part-*")[0];
        File::options().write(true).open(part).unwrap().set_len(length(part) - 1).unwrap();
        let folder = folder.with("in.csv", "");
        folder.prints(&arguments(&[]));
        assert_eq!(landed(&out), [expected]);
        assert!(files(&out, ".part-*").is_empty());
    }
}

#[test]
fn a_folder_succeeds_after_its_parts_when_the_watermark_is_far_enough_even_after_a_kill() {
    for settings in ["", CHECKPOINTS] {
        let properties = "partitionBy = 'k', successAfter = '1 s', rollInterval = '1 h'";
        let script =
            script("k STRING, t LONG", "WATERMARK t DELAY 1 SECOND", "CsvSerDe", properties);
        let folder = Folder::new().with("app.cql", format!("{settings} {script}"));
        add_rows(&folder, "a,5500\na,5000\nb,5001\nc,7000\n");
        let (out, mut app) = (folder.path().join("out"), follow(&folder, &[]));
        app.wait_until("_SUCCESS", |_| !succeeded(&out).is_empty());
        assert_eq!(landed(&out), ["k=a 5000", "k=a 5500"]);
        drop(app);
        assert_eq!(succeeded(&out), ["k=a"]);

        // Without checkpoints the file is read from its start, so only the folder knows of b.
        fs::remove_file(folder.path().join("in.csv")).unwrap();
        add_rows(&folder, "c,7001\n");
        let mut app = follow(&folder, &[]);
        app.wait_until("_SUCCESS", |_| succeeded(&out).len() > 1);
        assert!(landed(&out).contains(&"k=b 5001".into()));
        app.signal(libc::SIGTERM);
        app.end();
        assert_eq!(succeeded(&out), ["k=a", "k=b"]);

        folder.prints(&arguments(&[]));
        assert_eq!(succeeded(&out), ["k=a", "k=b", "k=c"]);
        assert!(files(&out, ".earliest*").is_empty());
    }
}

#[test]
fn parquet_has_each_codec_and_rejects_what_it_cannot_hold() {
    let rows = format!("\"[1.5,null]\"\n\"[1,1{}]\"\n[]\n", "0".repeat(36));
    for (codec, name) in [
        ("snappy", "SNAPPY"),
        ("zstd", "ZSTD"),
        ("gzip", "GZIP"),
        ("lz4", "LZ4_RAW"),
        ("none", "UNCOMPRESSED"),
    ] {
        let serde = format!("ParquetSerDe PROPERTIES (codec = '{codec}')");
        let script = script("a ARRAY<DECIMAL(8, 2)>", "", &serde, "rollSize = '1 MiB'");
        let folder = Folder::new().with("app.cql", script).with("in.csv", &rows);
        let said = App::spawn(folder.command(&arguments(&[]))).end().messages;
        assert!(said.contains("`a[2]`") && said.contains("not fit DECIMAL(38, 2)"), "{said}");
        let out = folder.path().join("out");
        assert_eq!(landed(&out), [" {a: [1.50, null]}", " {a: []}"]);
        let file = SerializedFileReader::new(File::open(&files(&out, "part-*")[0]).unwrap());
        let used = file.unwrap().metadata().row_group(0).column(0).compression();
        assert!(format!("{used:?}").starts_with(name), "{used:?}");
    }
}

#[test]
fn a_large_part_is_written_in_several_row_groups() {
    let script = "CREATE INPUT STREAM s (n INT) SOURCE FileInput PROPERTIES (path = 'in.csv');
        CREATE OUTPUT STREAM o SERDE ParquetSerDe SINK FileOutput PROPERTIES (path = 'out');
        INSERT INTO o SELECT n, ARRAY[lpad('', 500000, 'x')] AS a FROM s";
    let rows: String = (0..80).map(|n| format!("{n}\n")).collect();
    let folder = Folder::new().with("app.cql", script).with("in.csv", rows);
    folder.prints(&arguments(&[]));
    let part = File::open(&files(&folder.path().join("out"), "part-*")[0]).unwrap();
    let file = SerializedFileReader::new(part).unwrap();
    let counts: Vec<_> = file.metadata().row_groups().iter().map(|it| it.num_rows()).collect();
    assert_eq!(counts, [68, 12]);
}

#[test]
fn what_cannot_land_is_refused() {
    let with = |serde, properties| script("k STRING, a ARRAY<INT>", "", serde, properties);
    let console = "CREATE OUTPUT STREAM o (n INT) SERDE ParquetSerDe SINK ConsoleOutput";
    let kafka = "CREATE OUTPUT STREAM o (n INT) SERDE ParquetSerDe
        SINK KafkaOutput PROPERTIES (brokers = 'localhost:9092', topic = 't')";
    let scale = script("d ROW<x DECIMAL(50, 40)>", "", "ParquetSerDe", "rollSize = '1'");
    let avro = r#"AvroSerDe PROPERTIES (schema = '{"type": "record", "name": "R", "fields": [
        {"name": "k", "type": "string", "default": ""}, {"name": "n", "type": "int"}]}')"#;
    for (script, expected) in [
        (with("SimpleSerDe", "partitionBy = 'k'"), "leaves one column"),
        (script("k STRING, n INT", "", avro, "partitionBy = 'k'"), "schema's default for it"),
        (with("CsvSerDe", "partitionBy = 'x'"), "has no column `x`"),
        (with("CsvSerDe", "partitionBy = 'a'"), "`a` cannot name a folder"),
        (with("CsvSerDe", "partitionBy = 'k, K'"), "names `k` twice"),
        (script("k INT", "", "CsvSerDe", "partitionBy = 'k'"), "must leave a column"),
        (with("CsvSerDe", "successAfter = '1 hour'"), "needs event time"),
        (with("ParquetSerDe PROPERTIES (codec = 'lz4')", "compression = 'gzip'"), "give either"),
        (scale, "`d.x` has 40 places"),
        (console.into(), "only with FileInput and FileOutput"),
        (kafka.into(), "only with FileInput and FileOutput"),
    ] {
        let said = Folder::new().with("app.cql", script).fails(&["check", "app.cql"]);
        assert!(said.contains(expected), "{said}");
    }
}

#[test]
fn the_example_lands_hourly_parquet_once() {
    let folder = Folder::new();
    for _ in 0..2 {
        let mut run = folder.command(&["run", "examples/landing.cql", "--engine=direct"]);
        run.current_dir(env!("CARGO_MANIFEST_DIR")).env("LANDING", folder.path()).env("TZ", "UTC");
        App::spawn(run).end().sorted_rows();
    }
    let out = folder.path().join("products");
    assert_eq!(
        landed(&out),
        [
            r#"day=2024-02-09/hour=22 {sku: "fig", clicks: 3, from_ads: 1, visitors: 2, price: {low: 2.25, high: 2.50}}"#,
            r#"day=2024-02-09/hour=22 {sku: "tea", clicks: 1, from_ads: 1, visitors: 1, price: {low: 4.00, high: 4.00}}"#,
            r#"day=2024-02-09/hour=23 {sku: "tea", clicks: 2, from_ads: 1, visitors: 2, price: {low: 3.60, high: 4.00}}"#,
            r#"day=2024-02-10/hour=00 {sku: "jam", clicks: 1, from_ads: 0, visitors: 1, price: {low: null, high: null}}"#,
        ]
    );
    assert_eq!(succeeded(&out).len(), 3);
}
