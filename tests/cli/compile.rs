//! `check`, `explain` and `compile`.

use std::process::Stdio;

use crate::folder::Folder;

const INPUT: &str = "CREATE INPUT STREAM s (id INT, name STRING, type INT) SOURCE RandomGen;\n";
const COUNTS: &str = "CREATE OUTPUT STREAM rs (type INT, cc INT) SINK ConsoleOutput;
INSERT INTO rs SELECT type, COUNT(id) FROM s[RANGE 20 SECONDS BATCH] WHERE id > 5 GROUP BY type;
";

#[test]
fn a_refusal_has_its_code_place_marked_source_and_suggestion() {
    let folder = Folder::new().with("a.cql", format!("{INPUT}SELECT '流',\tnme FROM s;\n"));
    assert_eq!(
        folder.fails(&["check", "a.cql"]),
        "\
error[CQL-04012]: there is no column `nme`
 --> a.cql:2:13
2 | SELECT '流',    nme FROM s;
  |                 ^^^
  = help: did you mean `name`?
"
    );
    assert!(folder.fails(&["check", "absent.cql"]).contains("CQL-04004"));
}

#[test]
fn check_goes_through_every_file_and_can_deny_warnings() {
    let folder = Folder::new()
        .with("bad.cql", "SELECT")
        .with("clean.cql", format!("{INPUT}SELECT DISTINCT id FROM s[ROWS 2 BATCH]"))
        .with("risky.cql", format!("{INPUT}SELECT sum(id) FROM s"));
    assert_eq!(
        folder.prints(&["check", "clean.cql", "risky.cql"]),
        "clean.cql: ok\nrisky.cql: ok, with 1 warning\n"
    );
    assert_eq!(folder.prints(&["check", "--deny-warnings", "clean.cql"]), "clean.cql: ok\n");
    let said = folder.fails(&["check", "--deny-warnings", "bad.cql", "risky.cql", "clean.cql"]);
    assert!(said.contains("bad.cql:1:7") && said.contains("risky.cql:2:8"), "{said}");
    assert!(said.ends_with("error: 2 of 3 files did not pass\n"), "{said}");
}

#[test]
fn a_script_compiles_alike_however_it_was_saved() {
    let script = format!("-- größe\n{INPUT}{COUNTS}");
    let windows = format!("\u{feff}{}", script.replace('\n', "\r\n"));
    let compile = |bytes: &[u8]| Folder::new().with("a.cql", bytes).prints(&["compile", "a.cql"]);
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| windows.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let old_mac = script.replace('\n', "\r");
    for bytes in
        [windows.as_bytes(), old_mac.as_bytes(), &utf16(u16::to_le_bytes), &utf16(u16::to_be_bytes)]
    {
        assert_eq!(compile(bytes), compile(script.as_bytes()));
    }
    let said = Folder::new().with("a.cql", b"--\n-- gr\xf6\xdfe").fails(&["check", "a.cql"]);
    assert!(said.contains("a.cql:2: this is not UTF-8"), "{said}");
}

#[test]
fn a_jar_or_a_name_in_place_of_the_script_is_told_so() {
    let folder = Folder::new().with("a.jar", b"PK\x03\x04\x14\0");
    let said = folder.fails(&["check", "a.jar"]);
    assert!(said.contains("`storm jar a.jar stormcql.Main`"), "{said}");
    let said = folder.fails(&["checkpoints", "orders"]);
    assert!(said.contains("such as orders.cql"), "{said}");
}

#[test]
fn a_checkpoint_location_that_is_no_folder_gets_a_warning() {
    for (uri, is_warned_of) in [
        ("gs://b/x", true),
        ("s3://b:1/x", true),
        ("s3://b/x", false),
        ("~/x", true),
        ("file:///x", false),
        ("x", false),
        ("${env:X}", false),
    ] {
        let script = format!("SET stormcql.checkpoint.uri = '{uri}';{INPUT}{COUNTS}");
        let folder = Folder::new().with("a.cql", script);
        let output = folder.command(&["check", "a.cql"]).output().unwrap();
        let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(output.status.success(), "{said}");
        assert_eq!(said.contains("warning: stormcql.checkpoint.uri"), is_warned_of, "{said}");
    }
}

#[test]
fn a_descriptor_stands_in_for_its_script() {
    let folder = Folder::new().with("counts.cql", format!("{INPUT}{COUNTS}"));
    folder.prints(&["compile", "counts.cql", "-o", "counts.json"]);
    let explain = |file| folder.prints(&["explain", file, "--set", "stormcql.parallel.s-to-rs=3"]);
    let text = explain("counts.json");
    assert_eq!(text, explain("counts.cql"));
    for part in [
        "-> LocalAggregate\n       [RANGE 20 SECONDS BATCH]\n       filter: id > 5",
        "s-to-rs (query, 3 tasks)\n  from s: fields grouping on type",
        "-> WindowAggregate, with the state s-to-rs",
    ] {
        assert!(text.contains(part), "{text}");
    }

    assert!(
        folder
            .fails(&["compile", "counts.cql", "-o", "./counts.cql"])
            .contains("the application itself")
    );
    let folder = folder.with("cut.json", r#"{"version": 1, "name": "#);
    assert!(folder.fails(&["explain", "cut.json"]).contains("CQL-05005"));
}

#[test]
fn marked_source_hides_passwords() {
    for properties in [
        "url = 'jdbc:sqlite:a', password = 'hunter2'",
        "url = 'jdbc:sqlite:a', datasource.rdb.password = hunter2",
        "url = 'jdbc:postgresql://h/d?password=hunter2'",
        "\"password\" 'hunter2'",
        "password = 'hunter2",
    ] {
        let script = format!("CREATE DATASOURCE d SOURCE RDBDataSource PROPERTIES ({properties})");
        let said =
            Folder::new().with("a.cql", script).fails(&["check", "--deny-warnings", "a.cql"]);
        assert!(said.contains("****") && !said.contains("hunter2"), "{said}");
    }
}

#[test]
fn the_deepest_and_longest_scripts_survive_the_descriptor() {
    let values = (0..50_000).map(|n| n.to_string()).collect::<Vec<_>>().join(",");
    let chain: String =
        (0..2000).map(|n| format!("INSERT INTO s{} SELECT id FROM s{n};", n + 1)).collect();
    for statements in [
        format!("SELECT id FROM s WHERE id IN ({values})"),
        format!("SELECT id FROM s WHERE id = 0{}", " OR id = 1".repeat(10_000)),
        format!("SELECT id FROM s{}", " UNION ALL SELECT id FROM s".repeat(500)),
        format!(
            "SELECT {}id{} AS a FROM s HAVING a{} > 0",
            "toint(1.5 + ".repeat(127),
            ")".repeat(127),
            " + 1".repeat(200)
        ),
        format!("{}SELECT id FROM s{}", "SELECT id FROM (".repeat(256), ")".repeat(256)),
        format!("INSERT INTO s0 SELECT id FROM s; {chain} SELECT id FROM s2000"),
    ] {
        let folder = Folder::new().with("a.cql", format!("{INPUT}{statements}"));
        folder.prints(&["compile", "a.cql", "-o", "a.json"]);
        assert!(
            folder.prints(&["explain", "a.json"]).contains("console (sink"),
            "{}",
            &statements[..40]
        );
    }
    let deep = format!("{INPUT}SELECT {}1{} FROM s", "(".repeat(10_000), ")".repeat(10_000));
    let said = Folder::new().with("a.cql", deep).fails(&["check", "a.cql"]);
    assert!(said.contains("limit of 256 levels") && said.len() < 1000, "{said}");

    let folder = Folder::new().with("a.cql", format!("{INPUT}SELECT id FROM s WHERE id > 0"));
    let mut descriptor: serde_json::Value =
        serde_json::from_str(&folder.prints(&["compile", "a.cql"])).unwrap();
    descriptor["components"][0]["operators"][0]["kind"]["calc"]["filter"] = "DEEP".into();
    let deep = r#"{"call":{"function":"not","type":"BOOLEAN","args":["#.repeat(10_000)
        + &"]}}".repeat(10_000);
    let said = folder
        .with("a.json", descriptor.to_string().replace(r#""DEEP""#, &deep))
        .fails(&["check", "a.json"]);
    assert!(said.contains("CQL-05005") && said.contains("deeper than the limit"), "{said}");
}

#[test]
fn a_closed_stdout_is_no_failure() {
    let folder = Folder::new().with("a.cql", format!("{INPUT}{COUNTS}"));
    for args in [["explain", "a.cql"], ["completions", "bash"]] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let output = folder.command(&args).stdout(writer).stderr(Stdio::piped()).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    }
}

#[test]
fn check_refuses_a_registry_for_anything_but_kafka() {
    let avro = "SERDE AvroSerDe PROPERTIES (registry.url = 'http://localhost:8081')";
    for connector in [
        "INPUT STREAM a (n INT) {} SOURCE FileInput PROPERTIES (path = 'in.avro')",
        "INPUT STREAM a (n INT) {} SOURCE ConsoleInput",
        "OUTPUT STREAM a (n INT) {} SINK FileOutput PROPERTIES (path = 'out')",
        "OUTPUT STREAM a (n INT) {} SINK TCPClientOutput PROPERTIES (server = 'localhost', port = 9)",
    ] {
        let script = format!("CREATE {}", connector.replace("{}", avro));
        let said = Folder::new().with("a.cql", script).fails(&["check", "a.cql"]);
        assert!(said.contains("can only be Kafka's messages"), "{said}");
    }
}

#[test]
fn check_refuses_kafka_settings_that_do_not_go_together() {
    let script = "CREATE OUTPUT STREAM o (n INT) SINK KafkaOutput PROPERTIES
        (brokers = 'localhost:9', topic = 't', kafka.enable.idempotence = true, kafka.acks = 1)";
    let said = Folder::new().with("a.cql", script).fails(&["check", "a.cql"]);
    assert!(said.contains("`acks` must be set to `all`"), "{said}");
}
