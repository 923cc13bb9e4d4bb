//! What `check` says of tables' options, and of Flink's settings.

use crate::folder::Folder;

const KAFKA: &str = "'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = '127.0.0.1:1', 'format' = 'json'";
const FILES: &str = "'connector' = 'filesystem', 'path' = 'p', 'format' = 'csv'";

/// Whether the script passes, and all that is said of it.
fn check(script: &str) -> (bool, String) {
    let output =
        Folder::new().with("app.sql", script).command(&["check", "app.sql"]).output().unwrap();
    (
        output.status.success(),
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into(),
    )
}

#[test]
fn an_option_is_refused_by_its_own_name_and_only_when_it_is_used() {
    let (read, write) = ("SELECT * FROM t", "INSERT INTO t VALUES (1)");
    for (options, statement, said) in [
        (format!("{KAFKA}, 'scan.startup.mod' = 'x'"), read, "did you mean `scan.startup.mode`?"),
        (format!("{KAFKA}, 'ignore-parse-errors' = 'true'"), read, "`json.ignore-parse-errors`?"),
        (
            format!("{KAFKA}, 'json.ignore-parse-errors' = 'yes'"),
            read,
            "`json.ignore-parse-errors` must be true or false",
        ),
        (
            format!("{KAFKA}, 'scan.startup.mode' = 'timestamp'"),
            read,
            "needs the option `scan.startup.timestamp-millis`",
        ),
        (
            format!("{KAFKA}, 'sink.delivery-guarantee' = 'exactly-once'"),
            write,
            "cannot write exactly once without checkpoints",
        ),
        (
            format!("{FILES}, 'csv.field-delimiter' = ''"),
            read,
            "`csv.field-delimiter` is not valid",
        ),
        (
            format!("{FILES}, 'sink.parallelism' = '0'"),
            write,
            "`sink.parallelism` must be from 1 to 256",
        ),
        (
            "'connector' = 'datagen', 'fields.n.maxx' = '1'".into(),
            read,
            "did you mean `fields.n.max`?",
        ),
        ("'connector' = 'datagen'".into(), write, "`t` cannot be written"),
        ("'connector' = 'faker'".into(), read, "'datagen' makes up rows"),
        ("'connector' = 'mysql-cdc'".into(), read, "read them as 'debezium-json'"),
        (
            format!("{KAFKA}, 'properties.ssl.truststore.location' = 'a.jks'"),
            read,
            "'properties.ssl.ca.location' = 'ca.pem'",
        ),
        ("'connector' = 'hbase-2.2'".into(), read, "there is no connector `hbase-2.2`"),
        (
            "'connector.type' = 'filesystem', 'connector.path' = 'p'".into(),
            read,
            "`path` for `connector.path`",
        ),
    ] {
        let table = format!("CREATE TABLE t (n INT) WITH ({options});");
        let (passes, all) = check(&format!("{table}\n{statement}"));
        assert!(!passes && all.contains(said) && all.contains("app.sql:1:"), "{options}: {all}");
        assert!(check(&format!("{table} SELECT 1")).0, "{options}");
    }
}

#[test]
fn tuning_and_passwords_are_warned_of() {
    let script = "SET 'table.exec.mini-batch.enabled' = 'true';
        CREATE TABLE t (n INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:x.db', 'table-name' = 't',
            'password' = 'marker-secret', 'sink.buffer-flush.max-rows' = '1', 'scan.fetch-size' = '1');
        INSERT INTO t VALUES (1)";
    let (passes, said) = check(script);
    let warnings = [
        "`table.exec.mini-batch.enabled` only tunes",
        "`sink.buffer-flush.max-rows` only tunes",
        "`password` holds a password",
    ];
    assert!(
        passes && warnings.iter().all(|it| said.contains(it)) && !said.contains("`scan."),
        "{said}"
    );
    assert!(
        !Folder::new().with("app.sql", script).prints(&["explain", "app.sql"]).contains("marker-")
    );
}

#[test]
fn a_hint_after_an_alias_is_warned_of() {
    let (table, hint) =
        (format!("CREATE TABLE t (n INT) WITH ({FILES});"), "/*+ OPTIONS('path' = 'q') */");
    assert!(check(&format!("{table} SELECT * FROM t AS x {hint}")).1.contains("before any alias"));
    assert!(!check(&format!("{table} SELECT * FROM t {hint} AS x")).1.contains("warning"));
}

#[test]
fn flinks_settings_become_ours() {
    let script = format!(
        "SET 'pipeline.name' = 'Orders: eu'; SET 'table.exec.source.idle-timeout' = '0';
         CREATE TABLE t (n INT) WITH ({KAFKA}); INSERT INTO t SELECT n + 1 FROM t"
    );
    let compiled = Folder::new().with("app.sql", &script).prints(&[
        "compile",
        "app.sql",
        "--set",
        "parallelism.default=2",
    ]);
    let compiled: serde_json::Value = serde_json::from_str(&compiled).unwrap();
    let (source, sink) = (&compiled["components"][0], &compiled["components"][1]);
    assert_eq!([&compiled["name"], &source["id"], &sink["id"]], ["Orders- eu", "t", "t-sink"]);
    assert_eq!(source["parallelism"], 2);
    assert_eq!(source["kind"]["source"]["spec"]["connector"]["properties"]["idleTimeout"], "off");

    let (passes, said) = check(&format!("SET 'execution.runtime-mode' = 'batch'; {script}"));
    assert!(!passes && said.contains("no batch mode"), "{said}");
}

#[test]
fn a_password_in_a_hint_is_masked() {
    let (passes, said) = check(
        "CREATE TABLE t (n INT) WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:x.db', 'table-name' = 't');
        SELECT * FROM t /*+ OPTIONS('password' = 'marker-secret') */",
    );
    assert!(passes && said.contains("'password' = '*************'"), "{said}");
    assert!(!said.contains("marker-secret"), "{said}");
}

#[test]
fn a_jar_of_flinks_is_said_to_be_needless() {
    let (passes, said) = check("ADD JAR 'lib/flink-sql-connector-kafka.jar'; SELECT 1");
    assert!(!passes && said.contains("need no jar"), "{said}");
}

#[test]
fn debeziums_schema_cannot_be_written() {
    let (passes, said) = check(
        "CREATE TABLE t (n INT) WITH ('connector' = 'filesystem', 'path' = 'p',
             'format' = 'debezium-json', 'debezium-json.schema-include' = 'true');
         INSERT INTO t VALUES (1)",
    );
    assert!(!passes && said.contains("cannot be written with a schema"), "{said}");
}

#[test]
fn debeziums_placeholder_for_a_long_value_gets_a_warning() {
    let script = "CREATE TABLE t (id INT PRIMARY KEY NOT ENFORCED, body STRING)
        WITH ('connector' = 'filesystem', 'path' = 'in', 'format' = 'debezium-json');
        SELECT * FROM t";
    let event = r#"{"op":"u","after":{"id":1,"body":"__debezium_unavailable_value"}}"#;
    let folder = Folder::new().with("app.sql", script).with("in", event);
    let said = folder.command(&["run", "--engine", "direct", "app.sql"]).output().unwrap().stderr;
    let said = String::from_utf8_lossy(&said);
    assert!(said.contains("column `body`") && said.contains("REPLICA IDENTITY"), "{said}");
}
