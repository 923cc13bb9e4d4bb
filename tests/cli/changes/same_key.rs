//! Stages with the same key share their tasks, which changes neither results nor saved state.

use crate::folder::Folder;
use crate::support::app::App;

const TABLES: &str = "
    CREATE TABLE a (k INT, v INT) WITH ('connector' = 'filesystem', 'path' = 'a.csv', 'format' = 'csv');
    CREATE TABLE b (k INT, w INT) WITH ('connector' = 'filesystem', 'path' = 'b.csv', 'format' = 'csv');";

/// How many components have state.
fn components(statements: &str) -> usize {
    let folder = Folder::new().with("app.sql", format!("{TABLES} {statements};"));
    let plan = folder.with("a.csv", "").with("b.csv", "").prints(&["explain", "app.sql"]);
    plan.matches("(query, ").count()
}

#[test]
fn a_stage_stays_where_its_key_already_is() {
    let totals = |key: &str, join: &str| {
        components(&format!(
            "SELECT {key}, SUM(v), SUM(w) FROM a {join} b ON a.k = b.k GROUP BY {key}"
        ))
    };
    // A padded row has NULL for its key, in the task of the other side's.
    for (join, expected) in
        [("JOIN", [1, 1]), ("LEFT JOIN", [1, 2]), ("RIGHT JOIN", [2, 1]), ("FULL JOIN", [2, 2])]
    {
        assert_eq!([totals("a.k", join), totals("b.k", join)], expected, "{join}");
    }
    for key in ["v", "a.k + 1", "a.k, v", "CAST(a.k AS BIGINT)"] {
        assert_eq!(totals(key, "JOIN"), 2, "{key}");
    }
    let pairs = "FROM a JOIN b ON a.k = b.k AND v = w";
    assert_eq!(components(&format!("SELECT COUNT(*) {pairs} GROUP BY a.k, w")), 1);
    assert_eq!(components(&format!("SELECT COUNT(*) {pairs} GROUP BY w, a.k")), 2);
    assert_eq!(components("SELECT v FROM a JOIN b ON a.k = b.k JOIN b c ON c.w = a.k"), 1);
}

#[test]
fn a_stage_keeps_its_own_tasks_if_it_asks_or_its_input_is_shared() {
    let query = "SELECT a.k, SUM(v) FROM a JOIN b ON a.k = b.k GROUP BY a.k";
    assert_eq!(components(&format!("SET 'stormcql.chaining' = 'false'; {query}")), 2);
    let own = "SET 'stormcql.parallel.a-b-to-console.aggregate' = '2'";
    assert_eq!(components(&format!("{own}; {query}")), 2);
    let hosts = "SET 'stormcql.memoryMb.a-b-to-console.join' = '500'";
    assert_eq!(components(&format!("{hosts}; {query}")), 1);
    let twice =
        "WITH t AS (SELECT k, SUM(v) AS v FROM a GROUP BY k) SELECT * FROM t JOIN t u ON t.k = u.k";
    assert_eq!(components(twice), 2);
}

#[test]
fn a_named_state_is_dropped_by_its_own_id_and_no_other() {
    let script = format!(
        "SET 'stormcql.checkpoint.uri' = 'store'; {TABLES} SELECT /*+ STATE('totals') */ k, SUM(x)
         FROM (SELECT a.k, v * w AS x FROM a JOIN b ON a.k = b.k) GROUP BY k;"
    );
    for (id, expected) in [("join", "-U,1,10\n+U,1,15\n"), ("aggregate", "+I,1,15\n")] {
        let folder =
            Folder::new().with("app.sql", &script).with("b.csv", "1,10\n").with("a.csv", "1,1\n");
        let run =
            ["run", "app.sql", "--engine=direct", &format!("--drop-state=a-b-to-console.{id}")];
        folder.prints(&run[..3]);
        // One new pair, for which a join that has been dropped needs a new row on each side.
        let (a, b) =
            if id == "join" { ("1,1\n1,1\n", "1,10\n1,5\n") } else { ("1,1\n", "1,10\n1,15\n") };
        assert_eq!(folder.with("a.csv", a).with("b.csv", b).prints(&run), expected, "{id}");
    }
}

#[test]
fn state_moves_into_and_out_of_shared_tasks_and_is_dropped_by_itself() {
    let script = format!(
        "SET 'stormcql.checkpoint.uri' = 'store'; {TABLES}
         SELECT a.k, SUM(v * w) FROM a JOIN b ON a.k = b.k GROUP BY a.k;"
    );
    let mut folder = Folder::new().with("app.sql", script).with("b.csv", "1,10\n2,10\n");
    let mut rows = String::new();
    for (options, expected) in [
        (["--set=stormcql.chaining=false", "--set=parallelism.default=1"], "+I,1,10\n"),
        (["--set=stormcql.chaining=true", "--set=parallelism.default=3"], "-U,1,10\n+U,1,20\n"),
        (["--set=stormcql.chaining=false", "--set=parallelism.default=2"], "-U,1,20\n+U,1,30\n"),
        (["--set=stormcql.chaining=true", "--drop-state=a-b-to-console.aggregate"], "+I,1,10\n"),
        // The join has forgotten b, and the total is still there.
        (["--set=stormcql.chaining=true", "--drop-state=a-b-to-console.join"], ""),
    ] {
        rows += "1,1\n";
        folder = folder.with("a.csv", &rows);
        let run = [&["run", "app.sql", "--engine=direct"], &options[..]].concat();
        assert_eq!(folder.prints(&run), expected, "{options:?}");
    }
    let folder = folder.with("b.csv", "1,10\n2,10\n1,5\n");
    assert_eq!(folder.prints(&["run", "app.sql", "--engine=direct"]), "-U,1,10\n+U,1,15\n");
}

#[test]
fn a_stage_that_shares_tasks_keeps_its_name_in_rejects_and_its_result_in_the_plan() {
    let second = "SELECT v FROM a JOIN b ON a.k = b.k JOIN b c ON c.k = a.k AND v / c.w > 0";
    assert_eq!(components(second), 1);
    let folder = Folder::new().with("app.sql", format!("{TABLES} {second};"));
    let folder = folder.with("a.csv", "1,1\n").with("b.csv", "1,0\n");
    let said = App::spawn(folder.command(&["run", "app.sql", "--engine=direct"])).end().messages;
    assert!(said.contains("rejected a-b-to-console.join-2"), "{said}");

    let upserts = "CREATE TABLE o (k INT, w INT, PRIMARY KEY (k) NOT ENFORCED)
            WITH ('connector' = 'jdbc', 'url' = 'jdbc:sqlite:o.db', 'table-name' = 'o');
        INSERT INTO o SELECT a.k, w FROM a LEFT JOIN b ON a.k = b.k";
    assert_eq!(components(upserts), 1);
    let plan =
        folder.with("app.sql", format!("{TABLES} {upserts};")).prints(&["explain", "app.sql"]);
    assert!(plan.contains("its result"), "{plan}");
}
