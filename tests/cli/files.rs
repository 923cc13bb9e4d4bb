//! Files as people have them, from `run` and `test` down to the exit status.

use crate::folder::Folder;
use crate::support::app::{App, finished_rows, sorted};

const RUN: &[&str] = &["run", "app.cql", "--engine", "direct"];

fn input(columns: &str, serde: &str, path: &str) -> String {
    format!(
        "CREATE INPUT STREAM s ({columns}) SERDE {serde}
         SOURCE FileInput PROPERTIES (path = '{path}', rejects = 'bad');"
    )
}

/// The rows and the messages of a run that succeeds.
fn run(folder: &Folder) -> (String, String) {
    let output = folder.command(RUN).output().unwrap();
    let [rows, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{said}");
    (rows, said)
}

#[test]
fn a_broken_record_is_counted_and_printed_with_its_origin() {
    let script = input("n INT, t STRING", "CsvSerDe", "in.csv")
        + "SELECT n, t FROM s; SELECT origin, record FROM bad";
    let folder = Folder::new().with("app.cql", script).with("in.csv", "1,a\nx,b\n3,\"c\n4,d");
    let (rows, said) = run(&folder);
    let mut rows: Vec<_> = rows.lines().collect();
    rows.sort();
    assert_eq!(rows, ["1,a", "4,d", "in.csv:2,x,b", "in.csv:3,3,\"c"]);
    assert!(said.contains("2 rejected"), "{said}");
    assert_eq!(said.matches("cannot be read back").count(), 1, "{said}");
}

#[test]
fn a_value_with_the_separator_reaches_a_simple_file_only_if_that_is_allowed() {
    for (serde, expected) in
        [("", "2,z\n"), ("SERDE SimpleSerDe PROPERTIES (allowSeparator = true)", "1,x,y\n2,z\n")]
    {
        let script = input("n INT, t STRING", "CsvSerDe", "in.csv")
            + &format!("CREATE OUTPUT STREAM o {serde} SINK FileOutput PROPERTIES (path = 'out');")
            + "INSERT INTO o SELECT * FROM s";
        let folder = Folder::new().with("app.cql", script).with("in.csv", "1,\"x,y\"\n2,z\n");
        assert!(run(&folder).1.contains("\"x,y\" holds the separator"));
        assert_eq!(finished_rows(&folder.path().join("out")), Vec::from_iter(expected.lines()));
    }
}

#[test]
fn a_file_whose_every_record_is_rejected_fails_the_run() {
    let script = input("n INT, t STRING", "CsvSerDe", "in.csv") + "SELECT * FROM s";
    let said = Folder::new().with("app.cql", script).with("in.csv", "1;a\n2;b\n").fails(RUN);
    assert!(
        said.contains("every record of in.csv") && said.contains("separator = \";\""),
        "{said}"
    );
}

#[test]
fn pairs_that_the_separator_does_not_cut_are_pointed_out_once() {
    let script = input("a STRING, b INT", "KeyValueSerDe", "in") + "SELECT * FROM s";
    let (_, said) = run(&Folder::new().with("app.cql", script).with("in", "a=x;b=1\na=y;b=2\n"));
    assert_eq!(said.matches("separator = \";\"").count(), 1, "{said}");
}

#[test]
fn awkward_values_pass_from_csv_to_json_and_back() {
    let (columns, csv) =
        ("n LONG, d DECIMAL, t STRING", "9007199254740993,10.0,\"🌩\u{1}\0\t\r\n\"\"\\,\"\n");
    let convert = |from: &str, to: &str, text: &str| {
        let script = input(columns, from, "in")
            + &format!(
                "CREATE OUTPUT STREAM o SERDE {to} SINK ConsoleOutput; INSERT INTO o SELECT * FROM s"
            );
        run(&Folder::new().with("app.cql", script).with("in", text)).0
    };
    let json = convert("CsvSerDe", "JsonSerDe", csv);
    assert_eq!(
        json.trim_end(),
        r#"{"n":9007199254740993,"d":10.0,"t":"🌩\u0001\u0000\t\r\n\"\\,"}"#
    );
    assert_eq!(convert("JsonSerDe", "CsvSerDe", &json), csv);
}

#[test]
fn a_test_case_passes_however_it_was_saved() {
    let case = "CREATE INPUT STREAM s (t STRING) SOURCE ConsoleInput; -- größe\n\
                SELECT length(t), t FROM s\n----\n\n> s é\n< console 1,é\n";
    let windows = format!("\u{feff}{}", case.trim_end().replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let folder = Folder::new().with("windows.cqltest", windows).with("utf16.cqltest", utf16);
    let folder = folder.with("mac.cqltest", case.replace('\n', "\r"));
    assert!(folder.prints(&["test", "."]).ends_with("3 passed, 0 failed\n"));
}

/// Rows are read and folded many at a time, so the bad ones here fall at every place among those.
#[test]
fn late_rows_among_many_keep_their_lines_and_stay_out_of_the_totals() {
    let (mut text, mut expected) = (String::new(), Vec::new());
    let mut totals = std::collections::BTreeMap::new();
    for line in 1..=9000 {
        // A span for each two lines, which is more than a sender holds at once.
        let (key, time) = (line % 2, line * 500);
        if line % 67 == 0 {
            text += &format!("x,{key},-{line}\n");
            expected.push(format!("in.csv:{line},-{line}"));
        } else {
            text += &format!("x,{key},{time}\n");
            *totals.entry(time / 1000).or_insert(0) += key + 1;
        }
    }
    expected.extend(totals.iter().map(|(second, total)| format!("{},{total}", second * 1000)));
    let script = input("unread STRING, k INT, t LONG", "CsvSerDe", "in.csv")
        .replace(" SERDE", " WATERMARK t SERDE")
        + "SELECT tolong(window_start()), sum(k + 1) FROM s[TUMBLE 1 SECOND];
           SELECT origin, substr(record, 5) FROM bad";
    let (rows, _) = run(&Folder::new().with("app.cql", script).with("in.csv", text));
    assert_eq!(sorted(rows.lines().map(String::from).collect()), sorted(expected));
}

#[test]
fn ordinary_files_give_their_expected_rows() {
    let inputs = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/inputs");
    let cases = Vec::from_iter(std::fs::read_dir(inputs).unwrap().map(|it| it.unwrap().path()));
    assert!(cases.len() >= 3);
    for case in cases {
        let output = Folder::new().command(RUN).current_dir(&case).output().unwrap();
        assert!(output.status.success(), "{case:?}: {}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(output.stdout, std::fs::read(case.join("expected.csv")).unwrap(), "{case:?}");
    }
}

fn copying(from: &str, to: &str) -> String {
    input("n INT", "CsvSerDe", from)
        + &format!("CREATE OUTPUT STREAM o SINK FileOutput PROPERTIES (path = '{to}');")
        + "INSERT INTO o SELECT n FROM s"
}

#[test]
fn a_path_is_local_or_in_a_known_store() {
    for (path, why) in [
        ("gs://bucket/x", "is a URL (gs://…)"),
        ("s3a://id:key@bucket/x", "cannot hold keys"),
        ("HDFS:///x/../y", "cannot hold `.`, `..`"),
        ("file://host/x", "is a URL (file://…)"),
        ("~/x", "cannot start with ~"),
    ] {
        for script in [copying(path, "out"), copying("in.csv", path)] {
            assert!(
                Folder::new().with("app.cql", script).fails(&["check", "app.cql"]).contains(why)
            );
        }
        let folder = Folder::new().with("app.cql", copying("in.csv", "${env:OUT}"));
        let folder = folder.with("in.csv", "1\n");
        let said = folder.command(RUN).env("OUT", path).output().unwrap().stderr;
        assert!(String::from_utf8(said).unwrap().contains(why));
        assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 2);
    }
    let folder = Folder::new().with("in 1.csv", "1\n");
    let url = |name| format!("file://{}/{name}", folder.path().display());
    let script = copying(&url("in%20?.csv"), &url("out"));
    let folder = folder.with("app.cql", script);
    run(&folder);
    assert_eq!(finished_rows(&folder.path().join("out")), ["1"]);
}

#[test]
fn a_worker_that_lacks_the_submitters_folder_refuses_relative_paths() {
    let store = "SET stormcql.checkpoint.uri = 'store';";
    for (script, task, what) in [
        (copying("in.csv", "out"), "s", "the `path` of s"),
        (copying("in.csv", "out"), "o", "the `path` of o"),
        (store.to_owned() + &copying("in.csv", "out"), "s-to-o", "stormcql.checkpoint.uri"),
    ] {
        let folder = Folder::new().with("app.cql", script);
        folder.prints(&["compile", "app.cql", "-o", "app.json"]);
        let components = ["s", "s-to-o", "o"];
        let handshake = serde_json::json!({
            "conf": {"stormcql.descriptor": "app.json", "stormcql.run": "1", "stormcql.cwd": "gone"},
            "pidDir": ".",
            "context": {
                "taskid": components.iter().position(|it| *it == task),
                "componentid": task,
                "task->component": std::collections::BTreeMap::from_iter((0..).zip(components)),
            },
        });
        let mut worker = App::spawn(folder.command(&["worker"]));
        let told = worker.feed(&format!("{handshake}\nend\n")).end().rows.concat();
        assert!(told.contains(&format!("{what} is relative to gone")), "{told}");
        assert!(!folder.path().join("out").exists());
    }
}
