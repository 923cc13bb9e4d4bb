//! Descriptors and checkpoints that earlier versions stored still open, and give the same results.

use std::collections::BTreeSet;
use std::fs;

use serde::de::DeserializeOwned;
use serde_json::Value;
use stormcql::descriptor::{OperatorKind, VERSION, Window};
use stormcql::expr::aggregate::aggregate_functions;
use stormcql::value::{Refinement, Type};

use crate::support::app::App;
use crate::support::released::{Fixture, path_of, resumed, resumes};

#[test]
fn version_1_resumes_as_if_it_had_never_stopped() {
    resumes("1", [1, 3], &["random", "random-to-s"], &[]);

    let unbroken = Fixture::copy("1");
    fs::remove_dir_all(unbroken.results()).unwrap();
    unbroken.runs_to_its_expected_rows(&["app.cql".into(), "--from=none".into()], &[]);
}

#[test]
fn version_1_resumes_every_window() {
    resumes("1/windows", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_joins() {
    resumes("1/joins", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_distinct_order_by_and_limit() {
    resumes("1/ordering", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_subqueries_inner_streams_and_unions() {
    resumes("1/nesting", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_chained_queries() {
    resumes("1/chaining", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_user_functions() {
    resumes("1/functions", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_lookups() {
    resumes("1/lookups", [1, 3], &[], &[]);
}

#[test]
fn version_1_resumes_keys_of_every_type() {
    resumes("1/keys", [2, 5], &[], &[]);
}

#[test]
fn version_1_resumes_from_three_tasks() {
    resumes("1/parallel", [3, 2], &[], &[]);
}

#[test]
fn version_1_resumes_files() {
    resumes("1/files", [1, 3], &[], &[]);
}

/// Resumes `lookalikes` with a change to its script, and gives it one more row. Gives the rows that
/// start with one of the labels, and what was said.
fn lookalikes(old: &str, new: &str, labels: &[&str]) -> (Vec<String>, String) {
    let folder = Fixture::copy("1/lookalikes");
    let script = folder.path().join("app.cql");
    fs::write(&script, fs::read_to_string(&script).unwrap().replace(old, new)).unwrap();
    let run = folder.stormcql(&["run", "app.cql", "--engine=direct"]);
    let ended = App::spawn(run).feed("z,100\n").end();
    let mut rows = ended.sorted_rows();
    rows.retain(|row| labels.iter().any(|label| row.starts_with(label)));
    (rows, ended.messages)
}

#[test]
fn version_1_gives_each_of_queries_that_it_described_alike_its_own_state() {
    let (rows, said) = lookalikes("", "", &["paid", "known", "first", "second"]);
    assert_eq!(rows, ["first,100,3", "known,150", "paid,155", "second,100,2"]);
    assert!(!said.contains("takes over"), "{said}");
}

#[test]
fn version_1_loses_nothing_of_sinks_that_are_now_chained() {
    let chained = "SET stormcql.chaining = true; CREATE INPUT STREAM s ";
    let (rows, said) = lookalikes("CREATE INPUT STREAM s ", chained, &["paid"]);
    assert!(rows == ["paid,155"] && !said.contains("left behind"), "{rows:?} {said}");
}

#[test]
fn version_1_resumes_a_batch_that_holds_rows_only_to_number_them() {
    // Its time is long past, so the next batch closes too, and each group emits once more.
    assert_eq!(lookalikes("", "", &["x", "y"]).0, ["x,", "x,6", "y,", "y,44"]);
}

#[test]
fn state_of_version_1_takes_another_name_only_where_its_source_is_known() {
    assert_eq!(lookalikes("o5", "renamed", &["least"]).0, ["least,-7"]);
    let (rows, said) = lookalikes("o1", "renamed", &["paid"]);
    assert!(rows == ["paid,100"] && said.contains("STATE('paid-to-o1')"), "{rows:?} {said}");
    let other = "CREATE INPUT STREAM t (a LONG) SOURCE RandomGen PROPERTIES (totalNumber = 1);
        INSERT INTO o5 SELECT 'least', min(a) FROM (SELECT 9L AS a FROM t);";
    let (rows, _) = lookalikes("INSERT INTO o5 SELECT 'least', min(a) FROM s;", other, &["least"]);
    assert_eq!(rows, ["least,9"]);
}

#[test]
fn a_descriptor_of_version_1_gives_each_rejected_row_once() {
    for application in ["app.json", "app.cql"] {
        let folder = Fixture::copy("1/rejects");
        let ended = App::spawn(folder.stormcql(&["run", application, "--engine=direct"])).end();
        let expected = ["count,1", "count,2", "dead,true", "dead,true", "recent,1", "recent,2"];
        assert_eq!(ended.sorted_rows(), expected, "{application}");
    }
}

/// The application that `--force` stops may be of that version, and reads each new record.
#[test]
fn replacing_an_application_of_version_1_writes_records_that_it_can_read() {
    let folder = Fixture::copy("1/chaining");
    let records = || {
        let files = fs::read_dir(folder.path().join("store/app/records")).unwrap().flatten();
        let read = |file: fs::DirEntry| serde_json::from_slice(&fs::read(file.path()).unwrap());
        files.map(|file| read(file).unwrap()).collect::<Vec<Value>>()
    };
    let before = records();
    let cancel = folder.stormcql(&["handover", "cancel", "app.cql", "--name=app"]);
    assert_eq!(App::spawn(cancel).end().sorted_rows(), [""; 0]);
    let after = records();
    assert_eq!(after.len(), before.len() + 1);
    // It had not been told to stop, so the new record is just like the last.
    assert!(after.iter().all(|record| before.contains(record)), "{after:?}");
}

#[test]
fn version_2_resumes_cql_with_lookups_and_user_code() {
    resumes("2/streams", [2, 3], &[], &[]);
}

#[test]
fn version_2_resumes_sql_that_waits_for_time() {
    resumes("2/windows", [2, 3], &[], &[]);
}

#[test]
fn version_2_resumes_results_that_update_with_every_type_and_accumulator() {
    resumed("2/updates", [2, 3], &[], &[]);
}

#[test]
fn version_2_resumes_parts_of_a_query_that_share_their_tasks() {
    resumes("2/shared", [2, 3], &[], &[]);
}

#[test]
fn version_2_publishes_what_a_crash_left_exactly_once() {
    for copy in resumed("2/crashed", [1, 3], &[], &[]) {
        assert_eq!(copy.files("folders/*/_SUCCESS").len(), 6);
        let hidden = ["**/.part-*", "**/.earliest.*"].map(|pattern| copy.files(pattern)).concat();
        assert!(hidden.is_empty(), "{hidden:?}");
    }
}

/// The stored names of an enum's variants. Serde lists them when it meets one that it does not know.
fn variants<T: DeserializeOwned>() -> Vec<String> {
    let error = serde_json::from_str::<T>(r#""?""#).err().unwrap().to_string();
    let (_, names) = error.split_once("expected one of").unwrap();
    names.split('`').skip(1).step_by(2).map(String::from).collect()
}

/// Gathers the names that a field has at any depth, whether as `"name"` or as `{"name": …}`.
fn gather(json: &Value, field: &str, names: &mut BTreeSet<String>) {
    match &json[field] {
        Value::String(name) => _ = names.insert(name.clone()),
        Value::Object(variant) if variant.len() == 1 => names.extend(variant.keys().cloned()),
        _ => {}
    }
    match json {
        Value::Array(items) => items.iter().for_each(|item| gather(item, field, names)),
        Value::Object(fields) => fields.values().for_each(|value| gather(value, field, names)),
        _ => {}
    }
}

#[test]
fn every_operator_window_type_and_aggregate_is_in_a_fixture_of_this_version() {
    let fixtures = fs::read_dir(path_of(&VERSION.to_string())).unwrap().flatten();
    let read = |fixture: fs::DirEntry| fs::read(fixture.path().join("app.json")).unwrap();
    let parse = |bytes: Vec<u8>| serde_json::from_slice::<Value>(&bytes).unwrap();
    let descriptors = Value::Array(fixtures.map(read).map(parse).collect());
    let aggregates = aggregate_functions().iter().map(|it| it.name.to_string()).collect();
    for (field, mut missing) in [
        ("kind", variants::<OperatorKind>()),
        ("window", variants::<Window>()),
        ("type", variants::<Type>()),
        ("refinement", variants::<Refinement>()),
        ("function", aggregates),
    ] {
        let mut stored = BTreeSet::new();
        gather(&descriptors, field, &mut stored);
        missing.retain(|name| !stored.contains(name));
        assert!(missing.is_empty(), "add a fixture whose descriptor has the {field} {missing:?}");
    }
}
