//! Which groupings are let through, and that those give the right results.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use super::*;
use crate::engine::embedded::check;

const FIELDS: &str = "k g x ts";
const CQL: &str = "
    CREATE INPUT STREAM s (k STRING, g LONG, x DOUBLE, ts LONG) WATERMARK ts SOURCE StormTuples;
    CREATE INPUT STREAM t (k STRING, g LONG, x DOUBLE, ts LONG) WATERMARK ts SOURCE StormTuples;
    CREATE OUTPUT STREAM o SINK StormTuples; INSERT INTO o ";
const SQL: &str = "
    CREATE TABLE s (k STRING, g BIGINT, x DOUBLE, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'StormTuples');
    CREATE TABLE t LIKE s;
    CREATE TABLE o (a STRING, b BIGINT) WITH ('connector' = 'StormTuples'); INSERT INTO o ";

/// Each query, with the fields of `s` and of `t`, or else `-` for one task.
const QUERIES: &[(&str, &str, &str)] = &[
    (CQL, "SELECT k FROM s WHERE g > 1", ""),
    (CQL, "SELECT k, count(*) FROM s GROUP BY k", "k"),
    (CQL, "SELECT g, k, count(*) FROM s[TUMBLE 20 MILLISECONDS] GROUP BY g, k, x", "g k"),
    (CQL, "SELECT k, sum(g) FROM s[ROWS 3 SLIDE PARTITION BY k] GROUP BY k", "k"),
    (CQL, "SELECT k, sum(g) FROM s[ROWS 3 SLIDE] GROUP BY k", "-"),
    (CQL, "SELECT count(*) FROM s", "-"),
    (CQL, "SELECT x, count(*) FROM s GROUP BY x", "-"),
    (CQL, "SELECT g % 2, count(*) FROM s GROUP BY g % 2", "-"),
    (CQL, "SELECT s.k, t.g FROM s JOIN t WITHIN 5 MILLISECONDS ON s.k = t.k", "k/k"),
    (SQL, "SELECT k, max(n) FROM (SELECT k, g, count(*) n FROM s GROUP BY k, g) GROUP BY k", "k"),
    (SQL, "SELECT 'n', count(*) FROM (SELECT k, count(*) n FROM s GROUP BY k) GROUP BY n", "-"),
    (SQL, "SELECT s.k, t.g FROM s JOIN t ON s.k = t.k AND s.g = t.g", "k g/k g"),
    (SQL, "SELECT t.k, count(*) FROM s JOIN t ON s.k = t.k GROUP BY t.k", "k/k"),
    (SQL, "SELECT s.k, count(*) FROM s LEFT JOIN t ON s.k = t.k GROUP BY s.k", "k/k"),
    (SQL, "SELECT t.k, count(*) FROM s LEFT JOIN t ON s.k = t.k GROUP BY t.k", "-"),
    (SQL, "SELECT s.k, count(*) FROM s JOIN t ON s.g = t.g GROUP BY s.k", "-"),
    (SQL, "SELECT k, g FROM s WHERE g IN (SELECT g FROM t WHERE k = 'k1')", "g/g"),
    (SQL, "SELECT k, count(*) FROM (SELECT k FROM s UNION ALL SELECT k FROM t) GROUP BY k", "k/k"),
    (SQL, "SELECT k, count(*) FROM (SELECT k FROM s UNION ALL SELECT 'z' FROM t) GROUP BY k", "-"),
    (SQL, "SELECT k, count(*) FROM s GROUP BY ROLLUP (k)", "-"),
    (SQL, "SELECT k, sum(g) OVER (PARTITION BY k ORDER BY ts) FROM s", "k"),
    (
        SQL,
        "SELECT k, sum(g) FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY g) n FROM s)
         WHERE n <= 2 GROUP BY k",
        "k",
    ),
    (
        SQL,
        "SELECT k, count(*) FROM s MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES b.g AS top
         PATTERN (a b) DEFINE b AS b.g > a.g) GROUP BY k",
        "k",
    ),
];

/// The table that the rows of `tasks` tasks add up to, when the tuples are grouped as advised.
fn results(script: &str, tasks: usize, seed: u64) -> BTreeMap<String, i64> {
    let shape = described(script).unwrap();
    let names = |it: &Value| {
        Vec::from_iter(it.as_array().unwrap().iter().flat_map(Value::as_str).map(String::from))
    };
    let inputs = shape["inputs"].as_array().unwrap();
    let subscribe = |input: &Value| {
        let keys = Some(names(&input["fields"]).join(" ")).filter(|it| !it.is_empty());
        from(input["name"].as_str().unwrap(), FIELDS, keys.as_deref().unwrap_or("shuffle"))
    };
    let setup = setup(script, tasks, &Vec::from_iter(inputs.iter().map(subscribe)));
    let mut shims = Vec::from_iter((0..tasks).map(|_| Shim::start(&setup).unwrap()));
    let (mut random, mut rows) = (fastrand::Rng::with_seed(seed), Vec::new());
    for time in 0..150 {
        let (input, k) = (random.usize(..inputs.len()), format!("k{}", random.u8(..7)));
        let tuple = json!([input, k, random.i64(0..5), 1, time]);
        let value = |key: &String| {
            tuple[1 + FIELDS.split(' ').position(|it| it == key).unwrap()].to_string()
        };
        let key = Vec::from_iter(names(&inputs[input]["fields"]).iter().map(value));
        let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(key);
        rows.push(shims[hash as usize % tasks].rows(seed as u8 % 2, json!([tuple])));
    }
    // Each task's watermark passes all of those. What these last tuples give is left out.
    for shim in &mut shims {
        let last = (0..inputs.len()).map(|input| json!([input, "last", 99, 1, 9000]));
        rows.push(shim.rows(0, last.collect()));
    }
    let mut table = BTreeMap::new();
    for row in rows.iter().flat_map(|it| it.as_array().unwrap()).map(Value::to_string) {
        let sign = if row.contains("\"-") { -1 } else { 1 };
        let row = ["+I", "-U", "+U", "-D"].iter().fold(row, |row, kind| row.replace(kind, ""));
        *table.entry(row).or_default() += sign;
    }
    table.retain(|row, count| *count != 0 && !row.contains("last"));
    table
}

#[test]
fn the_fields_that_it_advises_give_the_results_of_one_task() {
    for (start, query, expected) in QUERIES {
        let script = format!("{start}{query};");
        let shape = described(&script).unwrap_or_else(|why| panic!("{query}: {why}"));
        let each = shape["inputs"].as_array().unwrap().iter().map(|input| {
            Vec::from_iter(input["fields"].as_array().unwrap().iter().flat_map(Value::as_str))
                .join(" ")
        });
        let advice = Vec::from_iter(each).join("/");
        let advice = if shape["needs_one_task"] == true { "-" } else { advice.trim_matches('/') };
        assert_eq!(advice, *expected, "{query}");
        for seed in (0..2).filter(|_| advice != "-") {
            let whole = results(&script, 1, seed);
            assert!(!whole.is_empty(), "{query}");
            assert_eq!(results(&script, 3, seed), whole, "{query}");
        }
    }
}

#[test]
fn a_grouping_that_would_split_a_key_is_refused_with_the_one_to_use() {
    let join = format!("{SQL}SELECT s.k, t.g FROM s JOIN t ON s.k = t.k AND s.g = t.g;");
    let wired = |script: &str, tasks, s: &str, t: &str| {
        check(&setup(script, tasks, &[from("s", FIELDS, s), from("T", FIELDS, t)]))
    };
    for (s, t) in [("k g", "k g"), ("g k", "g k"), ("g", "g"), ("global", "global")] {
        wired(&join, 2, s, t).unwrap();
    }
    for (s, t) in [
        ("k g", "g k"),
        ("k", "g"),
        ("k", "k g"),
        ("k ts", "k ts"),
        ("k", "global"),
        ("k", "shuffle"),
        ("direct", "direct"),
    ] {
        assert_fails(wired(&join, 2, s, t), "Use a fields grouping: s on k, g, and T on k, g");
        wired(&join, 1, s, t).unwrap();
    }
    let all = format!("{SQL}SELECT k, g FROM s UNION ALL SELECT k, g FROM t;");
    wired(&all, 2, "shuffle", "ts").unwrap();
    assert_fails(wired(&all, 2, "shuffle", "all"), "would get all tuples of T");
    let total = format!("{SQL}SELECT 'all', count(*) FROM s JOIN t ON s.k = t.k;");
    assert_fails(wired(&total, 2, "k", "k"), "it aggregates all rows as one group");
    wired(&total, 2, "global", "global").unwrap();

    let both = [from("a", "word n", "word"), from("b", "n word", "n")];
    assert_fails(check(&setup(WORDS, 2, &both)), "a is grouped on word and b is grouped on n");
}

#[test]
fn each_subscription_has_to_fill_an_input_and_each_input_to_be_filled() {
    let join = format!("{SQL}SELECT s.k, t.g FROM s JOIN t ON s.k = t.k;");
    let (s, mut t) = (from("s", FIELDS, "k"), from("other", FIELDS, "k"));
    assert_fails(check(&setup(&join, 1, std::slice::from_ref(&s))), "nothing fills the input t");
    assert_fails(check(&setup(&join, 1, &[s.clone(), t.clone()])), "no input is named after that");
    t["stream"] = json!("t");
    check(&setup(&join, 2, &[s, t])).unwrap();

    let wired = |fields| check(&setup(WORDS, 1, &[from("spout", fields, "shuffle")]));
    assert_fails(wired("text"), "words has the column word, but the fields of spout are text");
    assert_fails(wired("word n row_kind"), "the tuples of spout are changes");
}

#[test]
fn the_tuples_of_an_input_that_nothing_reads_never_fill_another() {
    let both = [from("s", FIELDS, "k"), from("t", FIELDS, "k")];
    for start in [CQL, SQL] {
        let setup = setup(&format!("{start}SELECT k, g FROM s;"), 1, &both);
        assert_fails(check(&setup), "no query reads t");
    }
}
