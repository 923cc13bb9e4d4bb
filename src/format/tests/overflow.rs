//! Numbers with too many digits for their DECIMAL(p, s).

use super::*;
use crate::value::Type;

fn small() -> Column {
    Column::decimal(3, 1)
}

fn stream(serde: &str, properties: Properties, columns: Vec<Column>) -> Stream {
    let needed = vec![Needed::Yes; columns.len()];
    Stream { serde: Configured::new(serde, properties), columns, needed }
}

fn scalar_and_list() -> Vec<Column> {
    vec![small().named("d"), Column::new("a", Type::array(small()))]
}

fn warning(place: &str, number: &str) -> String {
    format!(
        "column {place}: \"{number}\" has too many digits for DECIMAL(3, 1); \
         such values are read as NULL"
    )
}

fn on_line(line: u64, place: &str, number: &str) -> String {
    format!("?{line} {}", warning(place, number))
}

#[test]
fn each_column_of_json_has_one_warning() {
    let stream = stream("JsonSerDe", &[], vec![small().named("a"), small().named("b")]);
    let lines = [
        r#"{"a":99.94,"b":null}"#,
        r#"{"a":99.95,"b":""}"#,
        r#"{"a":1000,"b":1}"#,
        r#"{"a":1000,"b":"-100"}"#,
    ];
    assert_eq!(
        stream.read(lines.join("\n") + "\n"),
        [
            "99.9|NULL",
            "NULL|NULL",
            on_line(2, "`a`", "99.95").as_str(),
            "NULL|1.0",
            "NULL|NULL",
            on_line(4, "`b`", "-100").as_str(),
        ]
    );
}

#[test]
fn a_part_is_named_with_its_column() {
    let row = Type::row(vec![small().named("x"), small().named("y")]);
    let columns = vec![
        Column::new("r", row),
        Column::new("s", row),
        Column::new("m", Type::map(Type::String, Type::array(small()))),
    ];
    let line = |[x, y, other, listed]: [i32; 4]| {
        format!(r#"{{"r":{{"x":{x},"y":{y}}},"s":{{"x":{other}}},"m":{{"k":[{listed}]}}}}"#) + "\n"
    };
    let lines =
        [[1; 4], [200, 1, 1, 1], [201, 300, 1, 1], [1, 1, 400, 1], [1, 1, 1, 500], [600; 4]];
    let mut found = stream("JsonSerDe", &[], columns).read(lines.map(line).concat());
    found.retain(|it| it.starts_with(['?', '!']));
    assert_eq!(
        found,
        [
            on_line(2, "`r`, in `x`", "200"),
            on_line(3, "`r`, in `y`", "300"),
            on_line(4, "`s`, in `x`", "400"),
            on_line(5, "`m`, in `element`", "500"),
        ]
    );
}

#[test]
fn a_warning_of_csv_has_its_line() {
    let stream = stream("CsvSerDe", &[], scalar_and_list());
    let mut found = stream.read("1,[1]\n".repeat(20) + "1,[200]\n300,[1]\n400,[400]\n");
    assert_eq!(found.pop().unwrap(), "NULL|[NULL]");
    found.retain(|it| it.starts_with(['?', '!']));
    assert_eq!(found, [on_line(21, "`a`, in `element`", "200"), on_line(22, "`d`", "300")]);
}

#[test]
fn typed_formats_warn_too() {
    let avro = r#"{"type":"record","name":"R","fields":[{"name":"d","type":"long"},
        {"name":"a","type":{"type":"array","items":"long"}}]}"#;
    let protobuf = r#"syntax = "proto3"; message R { int64 d = 1; repeated int64 a = 2; }"#;
    for (serde, schema, record) in [
        ("AvroSerDe", avro, [0xc8, 1, 2, 0xca, 1, 0].as_slice()),
        ("ProtobufSerDe", protobuf, [8, 100, 16, 101].as_slice()),
    ] {
        let input = Input::start(None);
        let stream = stream(serde, &[("schema", schema)], scalar_and_list());
        for _ in 0..2 {
            assert_eq!(stream.decode(record), "NULL|[NULL]", "{serde}");
        }
        let expected = [warning("`d`", "100"), warning("`a`, in `element`", "101")];
        assert_eq!(input.warnings(false), expected, "{serde}");
    }
}
