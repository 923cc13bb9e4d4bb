//! What each kind of edit does to a query's saved state, as `docs/checkpoints.md` lists them.

use std::fs;

use assert_cmd::assert::OutputAssertExt;

use crate::checkpoints::{INPUT, TOTALS, add_rows, after_one_run, arguments};
use crate::folder::Folder;
use crate::support::app::sorted;

const PARTIAL: &str = "--allow-partial-state";

fn after(statements: &str, rows: &str) -> Folder {
    let folder = Folder::new();
    edit(&folder, statements, rows, &[]);
    folder
}

/// As `after`, but the input does not end, so windows stay open.
fn stopped_after(statements: &str, rows: &str) -> Folder {
    let followed = INPUT.replace("'in.csv'", "'in.csv', follow = true");
    let folder =
        Folder::new().with("app.cql", format!("{followed} {statements}")).with("in.csv", rows);
    folder.prints(&arguments(&["--for=1s"]));
    folder
}

fn rewrite(folder: &Folder, statements: &str) {
    fs::write(folder.path().join("app.cql"), format!("{INPUT} {statements}")).unwrap();
}

/// Runs other statements on more rows. Gives the sorted results, and what was said.
#[track_caller]
fn edit(folder: &Folder, statements: &str, rows: &str, more: &[&str]) -> (Vec<String>, String) {
    rewrite(folder, statements);
    add_rows(folder, rows);
    let output = folder.command(&arguments(more)).output().unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    assert!(output.status.success(), "{statements}: {said}");
    (sorted(printed.lines().map(String::from).collect()), said)
}

#[track_caller]
fn refused(folder: &Folder, statements: &str, more: &[&str]) -> String {
    rewrite(folder, statements);
    folder.fails(&arguments(more))
}

#[test]
fn a_changed_filter_keeps_the_state_and_is_noted() {
    for statements in [
        "SELECT k, sum(n) FROM s WHERE n > 5 GROUP BY k",
        "SELECT k, sum(n) FROM s(n > 5) GROUP BY k",
        "SELECT k, sum(n) FROM (SELECT * FROM s WHERE n > 5) GROUP BY k",
    ] {
        let (rows, said) = edit(&after_one_run(), statements, "a,3\na,10\n", &[]);
        assert_eq!(rows, ["a,11"], "{statements}");
        assert!(said.contains("n > 5, which applies only from now on"), "{said}");
    }
}

#[test]
fn results_may_be_chosen_sorted_and_reshaped() {
    let batch = "FROM s[ROWS 4 BATCH] GROUP BY k";
    let before = format!("SELECT k, sum(n), count(*), max(n) {batch}");
    let folder = stopped_after(&before, "a,1\nb,2\n");
    add_rows(&folder, "a,10\nb,3\n");
    for (statements, expected) in [
        (format!("SELECT k, sum(n) {batch} HAVING max(n) > 5"), &["a,11"][..]),
        (format!("SELECT k, sum(n) {batch} ORDER BY 2 LIMIT 1"), &["b,5"]),
        (format!("SELECT max(n) - sum(n), upper(k) {batch}"), &["-1,A", "-2,B"]),
        (format!("SELECT DISTINCT count(*) {batch}"), &["2"]),
    ] {
        let (rows, said) =
            edit(&folder, &statements, "", &["--from=1-1", "--set=stormcql.checkpoint.retain=9"]);
        assert_eq!(rows, expected, "{statements}");
        assert!(!said.contains("filter"), "{said}");
    }
}

#[test]
fn chaining_does_not_matter() {
    let statements = "SELECT k, sum(n) FROM (SELECT * FROM s) GROUP BY k";
    let folder = after(statements, "a,1\n");
    for (chaining, total) in [("false", "a,2"), ("true", "a,3")] {
        let set = ["--set", &format!("stormcql.chaining={chaining}")];
        assert_eq!(edit(&folder, statements, "a,1\n", &set).0, [total]);
    }
}

#[test]
fn with_checkpoints_a_sink_is_chained_unless_it_waits_for_them() {
    let statements = "CREATE OUTPUT STREAM files SINK FileOutput PROPERTIES (path = 'out');
        INSERT INTO files SELECT k FROM s; SELECT n FROM s";
    let folder = after(statements, "a,1\n");
    for (chaining, row) in [("true", "2"), ("true", "3"), ("false", "4")] {
        let set = format!("--set=stormcql.chaining={chaining}");
        let (rows, said) = edit(&folder, statements, &format!("a,{row}\n"), &[&set]);
        assert_eq!(rows, [row]);
        assert!(!said.contains("warning"), "{said}");
    }
    let plan = folder.prints(&["explain", "app.cql", "--set=stormcql.chaining=true"]);
    assert!(plan.contains("chained in the same tasks: console"), "{plan}");
    assert!(plan.contains("-> to files"), "{plan}");

    let printed = statements.replace("FileOutput PROPERTIES (path = 'out')", "ConsoleOutput");
    let (_, said) = edit(&folder, &printed, "", &["--set=stormcql.chaining=true"]);
    assert!(said.contains("files no longer keeps the state that it had"), "{said}");
}

#[test]
fn state_follows_new_names_and_new_stateless_stages() {
    let out = "CREATE OUTPUT STREAM out SINK ConsoleOutput; INSERT INTO out";
    let folder = after_one_run();
    for (statements, total) in [
        (format!("{out} {TOTALS}"), "a,2"),
        (
            format!(
                "{out} SELECT key, sum(v) FROM (SELECT k AS key, n AS v FROM s) t GROUP BY key"
            ),
            "a,3",
        ),
        (
            format!("INSERT INTO one SELECT * FROM s; {out} SELECT k, sum(n) FROM one GROUP BY k"),
            "a,4",
        ),
        (
            format!("INSERT INTO two SELECT * FROM s; {out} SELECT k, sum(n) FROM two GROUP BY k"),
            "a,5",
        ),
        (
            format!("{out} SELECT k, t * 10 FROM (SELECT k, sum(n) AS t FROM s GROUP BY k) sums"),
            "a,60",
        ),
    ] {
        assert_eq!(edit(&folder, &statements, "a,1\n", &[]).0, [total], "{statements}");
    }
}

#[test]
fn state_that_two_saved_queries_could_give_is_only_taken_by_name() {
    let query = |name: &str, hint: &str, least: i32| {
        format!(
            "CREATE OUTPUT STREAM {name} SINK ConsoleOutput;
             INSERT INTO {name} SELECT {hint} sum(n) FROM s WHERE n > {least};"
        )
    };
    let two = query("small", "", 0) + &query("large", "", 5);
    let (rows, said) = edit(&after(&two, "a,1\na,10\n"), &query("sums", "", 2), "a,100\n", &[]);
    assert_eq!(rows, ["100"]);
    assert!(said.contains("s-to-large or s-to-small") && said.contains("STATE("), "{said}");
    let named = query("sums", "/*+ STATE('s-to-large') */", 2);
    assert_eq!(edit(&after(&two, "a,1\na,10\n"), &named, "a,100\n", &[]).0, ["110"]);
}

#[test]
fn a_new_aggregate_starts_empty_only_if_that_is_allowed() {
    let (folder, more) = (after_one_run(), "SELECT k, count(*), sum(n), min(n) FROM s GROUP BY k");
    let said = refused(&folder, more, &[]);
    assert!(said.contains("min(n)") && said.contains(PARTIAL), "{said}");
    assert!(said.contains("--drop-state s-to-console"), "{said}");
    assert_eq!(edit(&folder, more, "a,10\n", &[PARTIAL]).0, ["a,1,11,10"]);
    assert_eq!(edit(&folder, more, "a,20\nb,5\n", &[]).0, ["a,2,31,10", "b,1,7,5"]);
}

#[test]
fn a_new_column_of_held_rows_is_null_only_if_that_is_allowed() {
    let folder = stopped_after("SELECT k FROM s[ROWS 2 BATCH]", "a,1\n");
    let wider = "SELECT n, k FROM s[ROWS 2 BATCH]";
    assert!(refused(&folder, wider, &[]).contains("lacks: n LONG"));
    assert_eq!(edit(&folder, wider, "b,2\n", &[PARTIAL]).0, [",a", "2,b"]);
}

#[test]
fn other_keys_windows_and_watermarks_are_refused_until_the_state_is_dropped() {
    let folder = after_one_run();
    for (statements, changed) in [
        ("SELECT sum(n) FROM s GROUP BY upper(k)", "(changed: keys)"),
        ("SELECT k, sum(n) FROM s[ROWS 5 SLIDE] GROUP BY k", "(changed: window)"),
    ] {
        let said = refused(&folder, statements, &[PARTIAL]);
        assert!(said.contains(changed) && said.contains("--drop-state s-to-console"), "{said}");
    }
    let timed = format!("{} {TOTALS}", INPUT.replace("SOURCE", "WATERMARK n SOURCE"));
    let folder = folder.with("app.cql", timed);
    assert!(folder.fails(&arguments(&[])).contains("(changed: WATERMARK)"));
    assert!(
        refused(&folder, TOTALS, &["--drop-state", "nobody"])
            .contains("are console, s, s-to-console")
    );
    let dropped = ["--drop-state", "s-to-console"];
    assert_eq!(edit(&folder, "SELECT sum(n) FROM s", "b,7\n", &dropped).0, ["7"]);
}

#[test]
fn a_dry_run_of_submit_tells_all_and_changes_nothing() {
    let other = "CREATE OUTPUT STREAM o SINK ConsoleOutput; INSERT INTO o SELECT count(*) FROM s;";
    let folder = after(&format!("{other} SELECT k, sum(n), max(n) FROM s GROUP BY k"), "a,1\n");
    let stored = || {
        let files = glob::glob(folder.path().join("store/**/*").to_str().unwrap()).unwrap();
        files.flatten().map(|path| (fs::read(&path).ok(), path)).collect::<Vec<_>>()
    };
    let before = stored();
    rewrite(&folder, "SELECT k, sum(n), min(n) FROM s GROUP BY k");
    assert_eq!(
        folder.prints(&["submit", "app.cql", "--dry-run", PARTIAL]),
        "It would resume from checkpoint 1-1 in store/app.
Kept:
  console
  s
  s-to-console
Dropped:
  s-to-console no longer keeps max(n) LONG
  o is no longer in the application, so its state is left behind
  s-to-o is no longer in the application, so its state is left behind
Started empty:
  s-to-console starts without earlier rows for min(n) LONG
"
    );
    let output = folder.command(&["submit", "app.cql", "--dry-run"]).assert().code(1);
    assert!(
        String::from_utf8_lossy(&output.get_output().stdout)
            .contains("Refused:\n  s-to-console needs")
    );
    assert_eq!(stored(), before);
}

/// A query into an output of its own.
fn into(output: &str, select: &str) -> String {
    format!("CREATE OUTPUT STREAM {output} SINK ConsoleOutput; INSERT INTO {output} {select};")
}

#[test]
fn the_inputs_of_a_join_never_get_each_others_rows() {
    let join = |hint: &str, first: &str, second: &str| {
        format!(
            "SELECT {hint} bids.n, asks.n FROM {first}[ROWS 9 SLIDE] JOIN {second}[ROWS 9 SLIDE]
             ON bids.k = asks.k"
        )
    };
    let file = |name| {
        format!(
            "CREATE INPUT STREAM {name} (k STRING, n LONG) SOURCE FileInput PROPERTIES (path = '{name}');"
        )
    };
    let of_two_sources = format!("INSERT INTO bids SELECT * FROM s; {}", file("asks"));
    let of_one = "INSERT INTO bids SELECT * FROM s WHERE n < 9; INSERT INTO asks SELECT * FROM s WHERE n > 9;";
    for (streams, rows) in [(&*of_two_sources, "a,1\n"), (of_one, "a,1\na,900\n")] {
        let saved = |hint| {
            let folder = Folder::new().with("asks", "a,900\n");
            assert_eq!(
                edit(&folder, &format!("{streams} {}", join(hint, "bids", "asks")), rows, &[]).0,
                ["1,900"]
            );
            folder
        };
        let (rows, said) =
            edit(&saved(""), &format!("{streams} {}", join("", "asks", "bids")), "a,2\n", &[]);
        assert!(rows.is_empty() && said.contains("left behind"), "{rows:?} {said}");

        let hint = "/*+ STATE('book') */";
        let folder = saved(hint);
        let said = refused(&folder, &format!("{streams} {}", join(hint, "asks", "bids")), &[]);
        assert!(said.contains("(changed: the order of its inputs)"), "{said}");
        let same = format!("{streams} {}", join(hint, "bids", "asks"));
        assert_eq!(edit(&folder, &same, "a,2\n", &[]).0, ["2,900"]);
    }
}

#[test]
fn a_look_alike_takes_no_state_from_the_query_that_has_its_name() {
    for hinted in [false, true] {
        let sum = |name: &str, least: i32| {
            let hint = if hinted { format!("/*+ STATE('{name}_sum') */") } else { String::new() };
            into(name, &format!("SELECT {hint} '{name}', sum(n) FROM s WHERE n > {least}"))
        };
        let folder = after(&(sum("low", 0) + &sum("high", 10)), "a,5\na,50\n");
        let raised = sum("low", 10) + &sum("high", 100);
        assert_eq!(edit(&folder, &raised, "a,200\n", &[]).0, ["high,250", "low,255"]);

        let folder = after(&sum("old", 0), "a,5\na,50\n");
        let added = sum("old", 1) + &into("fresh", "SELECT 'fresh', sum(n) FROM s WHERE n > 0");
        assert_eq!(edit(&folder, &added, "a,200\n", &[]).0, ["fresh,200", "old,255"]);
    }
}

#[test]
fn queries_to_one_target_may_be_edited_or_come_and_go_but_not_both_unnamed() {
    let sum = |hint: &str, name: &str, least: i32| {
        format!("SELECT {hint} '{name}', sum(n) FROM s WHERE n > {least};")
    };
    let folder = after(&(sum("", "low", 0) + &sum("", "high", 10)), "a,5\na,50\n");
    let edited = sum("", "low", 1) + &sum("", "high", 11);
    assert_eq!(edit(&folder, &edited, "a,100\n", &[]).0, ["high,150", "low,155"]);

    let said = refused(&folder, &sum("", "high", 12), &[]);
    assert!(said.contains("it is not sure whose"), "{said}");
    let second = said.split(" or ").find(|it| it.starts_with("s-to-console-")).unwrap();
    let hint = format!("/*+ STATE('{}') */", second.split(' ').next().unwrap());
    assert_eq!(edit(&folder, &sum(&hint, "high", 12), "a,100\n", &[]).0, ["high,250"]);
}

#[test]
fn a_new_query_does_not_take_over_an_unrelated_one_that_is_removed() {
    let count = |output, filter| into(output, &format!("SELECT count(*) FROM s WHERE {filter}"));
    let saved = || after(&count("big", "n > 1"), "a,5\na,50\n");
    let (rows, said) = edit(&saved(), &count("errors", "k = 'error'"), "error,7\n", &[]);
    assert!(rows == ["1"] && said.contains("STATE('s-to-big')"), "{rows:?} {said}");
    let (rows, said) = edit(&saved(), &count("errors", "k = 'error' AND n > 1"), "error,7\n", &[]);
    assert!(
        rows == ["3"] && said.contains("warning: the filter of s-to-errors"),
        "{rows:?} {said}"
    );
}

#[test]
fn a_key_that_changes_behind_its_alias_is_refused() {
    for (query, changed) in [
        ("SELECT sum(n) FROM m GROUP BY g", "keys"),
        ("SELECT sum(n) FROM m[ROWS 5 SLIDE PARTITION BY g]", "window"),
        ("SELECT x.n FROM m[ROWS 5 SLIDE] x JOIN s[ROWS 5 SLIDE] ON x.g = s.n", "join"),
    ] {
        let by = |key| format!("INSERT INTO m SELECT {key} AS g, n FROM s; {query}");
        let said = refused(&after(&by("n % 2"), "a,1\n"), &by("n % 5"), &[PARTIAL]);
        assert!(said.contains(&format!("(changed: {changed})")), "{said}");
    }
    let computed = |key: &str| {
        let input = INPUT.replace("n LONG", &format!("n LONG, g AS {key}"));
        format!("{input} SELECT sum(n) FROM s GROUP BY g")
    };
    let folder = Folder::new().with("app.cql", computed("n % 2")).with("in.csv", "a,1\n");
    folder.prints(&arguments(&[]));
    let said = folder.with("app.cql", computed("n % 5")).fails(&arguments(&[]));
    assert!(said.contains("(changed: keys)"), "{said}");
}

#[test]
fn aggregates_follow_their_arguments_rather_than_their_aliases() {
    let sums = |outer: &str, inner: &str| format!("SELECT {outer} FROM (SELECT {inner} FROM s)");
    let folder = after(&sums("sum(p), sum(q)", "n AS p, n * 100 AS q"), "a,1\n");
    let (rows, said) = edit(&folder, &sums("sum(q), sum(p)", "n AS q, n * 100 AS p"), "a,2\n", &[]);
    assert!(rows == ["3,300"] && !said.contains("has changed"), "{rows:?} {said}");

    let (rows, said) = edit(&folder, &sums("sum(q), sum(p)", "n AS q, n * 10 AS p"), "a,3\n", &[]);
    assert_eq!(rows, ["6,330"]);
    assert!(said.contains("warning: sum(p) LONG in s-to-console has changed from"), "{said}");
}

#[test]
fn keys_that_are_computed_in_steps_are_the_same_however_those_are_chained() {
    let statements = "INSERT INTO one SELECT upper(k) AS k, n + 1 AS n FROM s;
        INSERT INTO two SELECT lower(k) AS k, n * 2 + 1 AS n FROM one;
        SELECT k, sum(n) FROM two GROUP BY k";
    let folder = after(statements, "a,1\n");
    let (rows, said) = edit(&folder, statements, "a,1\n", &["--set=stormcql.chaining=false"]);
    assert!(rows == ["a,10"] && !said.contains("has changed"), "{rows:?} {said}");
}

#[test]
fn a_union_may_gain_a_branch_with_a_warning() {
    let first = "INSERT INTO u SELECT k, n FROM s;";
    let totals = "SELECT k, sum(n) FROM u GROUP BY k";
    let folder = after(&format!("{first} {totals}"), "a,1\n").with("t", "a,10\n");
    let more = format!(
        "CREATE INPUT STREAM t (id STRING, n LONG) SOURCE FileInput PROPERTIES (path = 't');
         INSERT INTO u SELECT id AS k, n FROM t; {first} {totals}"
    );
    let (rows, said) = edit(&folder, &more, "", &[]);
    assert_eq!(rows, ["a,11"]);
    assert!(
        said.contains("now reads s, t") && said.contains("from k STRING to either(id, k)"),
        "{said}"
    );
}

#[test]
fn keys_may_be_reordered() {
    for from in [
        "s GROUP BY {}",
        "s[ROWS 9 SLIDE PARTITION BY {}] GROUP BY {}",
        "s[ROWS 2 BATCH PARTITION BY {}] GROUP BY {}",
    ] {
        let by = |keys| {
            let from = from.replace("{}", keys);
            format!("SET streaming.common.parallel.number = 3; SELECT k, sum(n) FROM {from}")
        };
        let rows: String = ('a'..='h').zip(1..).map(|(k, n)| format!("{k},{n}\n")).collect();
        let expected: Vec<_> =
            ('a'..='h').zip(1..).map(|(k, n)| format!("{k},{}", 2 * n)).collect();
        let folder = stopped_after(&by("k, n"), &rows);
        assert_eq!(edit(&folder, &by("n, k"), &rows, &[]).0, expected, "{from}");
    }
}

#[test]
fn a_sliding_window_applies_new_aggregates_and_filters_to_the_rows_that_it_holds() {
    let folder = after("SELECT sum(n) FROM s[ROWS 5 SLIDE]", "a,5\na,50\n");
    let (rows, said) = edit(&folder, "SELECT max(n) + min(n) FROM s[ROWS 5 SLIDE]", "a,200\n", &[]);
    assert!(rows == ["205"] && !said.contains("note:"), "{rows:?} {said}");

    let (rows, said) =
        edit(&folder, "SELECT sum(n) FROM s[ROWS 5 SLIDE] WHERE n > 10", "a,20\n", &[]);
    assert!(
        rows == ["270"] && said.contains("applies also to the rows that it holds"),
        "{rows:?} {said}"
    );

    let (_, said) = edit(&folder, "SELECT n FROM s", "", &[]);
    assert!(said.contains("s-to-console no longer keeps the state that it had"), "{said}");
}

#[test]
fn an_input_that_is_read_again_into_kept_totals_gets_a_warning() {
    let (rows, said) = edit(&after_one_run(), TOTALS, "", &["--drop-state=s"]);
    assert_eq!(rows, ["a,2", "b,4"]);
    assert!(said.contains("counts any row twice") && said.contains("state s-to-console"), "{said}");
    let both = ["--drop-state=s", "--drop-state=s-to-console"];
    let (rows, said) = edit(&after_one_run(), TOTALS, "", &both);
    assert!(rows == ["a,1", "b,2"] && !said.contains("twice"), "{said}");
}

#[test]
fn an_aggregate_cannot_be_made_of_the_rows_that_a_limit_or_distinct_has_left() {
    let input = INPUT.replace("SOURCE", "WATERMARK n SOURCE").replace("v')", "v', follow = true)");
    for (before, after) in [
        ("k, n FROM s[TUMBLE 1 HOUR] ORDER BY n LIMIT 1", "k, n, sum(n) FROM s[TUMBLE 1 HOUR]"),
        ("DISTINCT k FROM s[TUMBLE 1 HOUR]", "DISTINCT k, count(*) FROM s[TUMBLE 1 HOUR]"),
    ] {
        let script = |query| format!("{input} SELECT {query}");
        let folder = Folder::new().with("app.cql", script(before)).with("in.csv", "a,1\na,2\n");
        folder.prints(&arguments(&["--for=1s"]));
        let folder = folder.with("app.cql", script(after));
        let said = folder.fails(&arguments(&["--for=1s"]));
        assert!(said.contains(PARTIAL), "{after}: {said}");
    }
}
