//! What goes in and what comes out.

use super::wire::ANCHORED;
use super::*;
use crate::engine::embedded::unmet_settings;

fn alone(script: &str, fields: &str) -> Shim {
    Shim::start(&setup(script, 1, &[from("spout", fields, "shuffle")])).unwrap()
}

fn table(name: &str, columns: &str) -> String {
    format!("CREATE TABLE {name} ({columns}) WITH ('connector' = 'StormTuples');")
}

#[test]
fn each_row_is_anchored_to_the_tuple_that_caused_it() {
    let script = "CREATE INPUT STREAM s (n INT) SOURCE StormTuples PROPERTIES (rejects = 'bad');
        CREATE OUTPUT STREAM a SINK StormTuples; CREATE OUTPUT STREAM b SINK StormTuples;
        INSERT INTO a SELECT n FROM s WHERE n > 1 UNION ALL SELECT -n FROM s WHERE n > 2;
        INSERT INTO b SELECT origin, record FROM bad;";
    let tuples = json!([[0, 1], [0, "x"], [0, 3], [0, 5_000_000_000_i64], [0, "2"]]);
    let expected = json!([
        [1, 1, "spout[0]", r#"["x"]"#],
        [2, 0, 3],
        [2, 0, -3],
        [3, 1, "spout[0]", "[5000000000]"],
        [4, 0, 2],
    ]);
    let mut shim = alone(script, "other N");
    assert_eq!(Value::from(shim.send(ANCHORED, tuples.clone()).unwrap()), expected);
    let unanchored = shim.send(0, tuples).unwrap();
    assert!(unanchored.len() == 5 && unanchored.iter().all(|row| row[0] == -1));
}

#[test]
fn only_rows_that_update_carry_their_kind() {
    let tuples = || json!([[0, "a"], [0, "a"]]);
    let sql = |key: &str, query: &str| {
        let output = table("o", &format!("word STRING, n BIGINT{key}"));
        format!("{}{output}INSERT INTO o {query};", table("words", "word STRING"))
    };
    let counts = "SELECT word, count(*) FROM words GROUP BY word";
    let key = ", PRIMARY KEY (word) NOT ENFORCED";
    for (script, expected) in [
        (WORDS.into(), json!([["a", 1], ["a", 2]])),
        (sql("", counts), json!([["a", 1, "+I"], ["a", 1, "-U"], ["a", 2, "+U"]])),
        (sql(key, counts), json!([["a", 1, "+I"], ["a", 2, "+U"]])),
        (sql("", "SELECT word, 7 FROM words"), json!([["a", 7], ["a", 7]])),
        (sql(key, "SELECT word, 7 FROM words"), json!([["a", 7], ["a", 7]])),
    ] {
        assert_eq!(alone(&script, "word").rows(ANCHORED, tuples()), expected, "{script}");
    }
}

#[test]
fn what_a_bolt_emits_another_reads_as_the_same_values() {
    let columns = "d DECIMAL(9, 2), day1 DATE, t TIME(3), ts TIMESTAMP(3), x DOUBLE, b BOOLEAN, \
                   a ARRAY<INT>, m MAP<STRING, DECIMAL(3, 1)>, r ROW<p STRING, q TIMESTAMP(3)>";
    let script =
        format!("{}{}INSERT INTO o SELECT * FROM s;", table("s", columns), table("o", columns));
    let mut shim = alone(&script, "d day1 t ts x b a m r");
    let given = json!([
        0, 1.255, "2024-02-09", "07:05:03.250", "1970-01-01 00:00:01", 2, true,
        [1, null], { "k": 1 }, { "P": "é", "q": 5 },
    ]);
    let emitted = json!([
        "1.26", "2024-02-09", "07:05:03.250", 1000, 2.0, true,
        [1, null], { "k": "1.0" }, { "p": "é", "q": 5 },
    ]);
    assert_eq!(shim.rows(0, json!([given])), json!([emitted]));
    let again = Value::from([&[json!(0)], &emitted.as_array().unwrap()[..]].concat());
    assert_eq!(shim.rows(0, json!([again])), json!([emitted]));
}

#[test]
fn a_window_waits_for_each_sending_task_unless_that_is_idle() {
    let mut two = from("spout", "k v ts", "shuffle");
    two["tasks"] = json!(2);
    let mut shim = Shim::start(&setup(SUMS, 1, &[two])).unwrap();
    assert_eq!(shim.rows(0, json!([[0, "a", 1, 1], [0, "a", 2, 25], [1, "a", 4, 2]])), json!([]));
    let rows = shim.send(ANCHORED, json!([[0, "a", 8, 3], [1, "a", 16, 11]])).unwrap();
    assert_eq!(rows, [json!([0, 1, "spout[0]"]), json!([-1, 0, "a", 5])]);

    // Once the second is idle, the first's watermark counts. But the clock never moves that on.
    let mut rows = Vec::new();
    for second in 1..200 {
        shim.clock = 1000 * second;
        let tuples = if second == 30 { json!([[0, "b", 1, 26]]) } else { json!([]) };
        rows.extend(shim.send(0, tuples).unwrap().into_iter().map(|row| (second, row)));
    }
    assert_eq!(rows, [(60, json!([-1, 0, "a", 16]))]);
}

#[test]
fn with_an_idle_timeout_silence_closes_the_last_window_but_a_stall_does_not() {
    let script = SUMS.replace("rejects =", "idleTimeout = '2 s', rejects =");
    let mut shim = alone(&script, "k v ts");
    shim.rows(0, json!([[0, "a", 1, 1]]));
    let mut rows_at = |clock| {
        shim.clock = clock;
        shim.rows(0, json!([]))
    };
    let rows = [60_000, 61_000, 62_000, 62_100].map(&mut rows_at);
    assert_eq!(rows, [json!([]), json!([]), json!([]), json!([["a", 1]])]);
}

#[test]
fn one_querys_windows_feed_the_nexts_by_either_kind_of_time() {
    let script = |first: &str, second: &str| {
        format!(
            "CREATE INPUT STREAM s (k STRING, ts LONG) WATERMARK ts SOURCE StormTuples;
             CREATE OUTPUT STREAM o SINK StormTuples;
             INSERT INTO STREAM counts SELECT k, count(*) AS n FROM s[{first}] GROUP BY k;
             INSERT INTO o SELECT k, max(n) FROM counts[{second}] GROUP BY k;"
        )
    };
    for script in [
        script("TUMBLE 10 MILLISECONDS", "TUMBLE 100 MILLISECONDS"),
        script("RANGE 10 MILLISECONDS BATCH", "RANGE 100 MILLISECONDS BATCH"),
    ] {
        let mut shim = alone(&script, "k ts");
        let rows = [1, 12, 13, 14, 85, 101].map(|time| {
            shim.clock = time;
            shim.rows(0, json!([[0, "a", time]]))
        });
        assert!(rows[..5].iter().all(|it| *it == json!([])), "{rows:?}");
        assert_eq!(rows[5], json!([["a", 3]]), "{script}");
    }
}

#[test]
fn a_script_that_cannot_be_a_bolt_is_refused() {
    let source = WORDS.replacen("StormTuples", "RandomGen", 1);
    assert_fails(described(&source), "the input words is RandomGen");
    let select = format!("{WORDS} SELECT * FROM words;");
    assert_fails(described(&select), "is ConsoleOutput, but a bolt reads and writes only");
    let (input, output) = (table("s", "k INT"), table("o", "row_kind BIGINT"));
    let clash = format!("{input}{output}INSERT INTO o SELECT count(*) FROM s;");
    assert_fails(described(&clash), "row_kind cannot be the name");
    let failing = WORDS.replacen("StormTuples", "StormTuples PROPERTIES (onError = 'fail')", 1);
    let failing = failing.replace("word STRING", "word INT");
    assert_fails(alone(&failing, "word").send(0, json!([[0, "x"]])), "onError is \"fail\"");
}

#[test]
fn a_setting_that_only_the_topology_could_meet_gets_a_warning() {
    let script = format!(
        "SET topology.message.timeout.secs = '60'; SET streaming.common.parallel.number = '4';
         SET stormcql.memoryMb = '900'; SET stormcql.state.memory = '1 MiB'; {WORDS}"
    );
    let warnings = unmet_settings(&setup(&script, 1, &[]).descriptor().unwrap());
    let keys = Vec::from_iter(warnings.iter().filter_map(|it| it.split('`').nth(1)));
    assert_eq!(keys, ["streaming.common.parallel.number", "topology.message.timeout.secs"]);
}
