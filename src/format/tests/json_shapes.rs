//! The fast way through JSON gives what the general way does, which reads a decoder's first record.

use fastrand::Rng;

use super::random::mutate;
use super::*;
use crate::value::{Block, Type};

fn stream(properties: Properties) -> Stream {
    let scalars = || columns("n LONG, i INT, s STRING, t TIMESTAMP, d DOUBLE, b BOOLEAN");
    let list = Column::new("a", Type::array(Type::Int));
    let inner = Column::new("r", Type::row([scalars(), vec![list.clone()]].concat()));
    let outer = Column::new("r", Type::row([scalars(), vec![inner]].concat()));
    let columns = [scalars(), vec![list, outer], columns("far STRING")].concat();
    let properties = [properties, &[("path.far", "p.s")]].concat();
    let needed = vec![Needed::Yes; columns.len()];
    Stream { serde: Configured::new("JsonSerDe", &properties), columns, needed }
}

fn value(key: &str, random: &mut Rng) -> &'static str {
    let odd = r#"null|0|-0|-5|1.0|2.5|1e3|01|2147483648|12345678901234567|99999999999999999999|true|NaN|""|"NA"|" 7 "|"é\n\u00e9"|[]|[1, "x"]|{}|{"n": [1]}|"2024-02-30 00:00:00"|"2024-02-09T07:05:03.25+01:00"|"2024-02-09 24:00:00""#;
    let usual = match key.to_lowercase().as_str() {
        _ if random.u8(..25) == 0 => odd,
        "n" => "0|7|12345678|123456789|123456789012345",
        "i" => "0|7|2147483647",
        "t" => r#"1704067200001|"2024-02-09 07:05:03"|"2024-02-29T23:59:59.125""#,
        "d" => "1|0.25|-1e-3",
        "b" => "true|false",
        "a" => "[]|[1,2]",
        _ => r#""a"|"NA"|"a string that is longer than thirty-two bytes, with é in it""#,
    };
    random.choice(Vec::from_iter(usual.split('|'))).unwrap()
}

/// `shape` decides the keys and the spaces, and `random` the values.
fn object(depth: usize, shape: &mut Rng, random: &mut Rng) -> String {
    let space = shape.choice(["", "", " "]).unwrap();
    let mut keys = vec!["n", "i", "s", "t", "d", "b", "a", "r", "p", "a key that no column has"];
    keys.retain(|_| shape.u8(..4) > 0);
    keys.extend(shape.choice(["N", "S", "n", "R", "p"]).filter(|_| shape.u8(..4) == 0));
    shape.shuffle(&mut keys);
    let members = keys.into_iter().map(|key| match key {
        "r" | "R" | "p" if depth == 2 || shape.u8(..5) == 0 => format!(r#""{key}":{space}null"#),
        "r" | "R" | "p" => format!(r#""{key}":{space}{}"#, object(depth + 1, shape, random)),
        _ => format!(r#""{key}":{space}{}"#, value(key, random)),
    });
    format!("{{{}}}", Vec::from_iter(members).join(&format!(",{space}")))
}

/// Each line's row, or why it is rejected.
#[derive(Default)]
struct Outcomes {
    lines: Vec<Result<Vec<Value>, String>>,
    in_blocks: usize,
}

impl Receiver for Outcomes {
    fn row(&mut self, row: &[Value], _: &[u8], line: u64) -> bool {
        self.lines.push(Ok(row.to_vec()));
        assert_eq!(self.lines.len() as u64, line);
        true
    }

    fn rows(&mut self, rows: Block, records: &[&[u8]], first_line: u64) {
        self.in_blocks += records.len();
        rows.rows().zip(first_line..).for_each(|(row, line)| _ = self.row(row, b"", line));
    }

    fn reject(&mut self, reason: String, _: &[u8], _: u64) {
        self.lines.push(Err(reason));
    }

    fn warn(&mut self, _: &str, _: u64) {}
}

fn read(stream: &Stream, mut file: &[u8]) -> Outcomes {
    let (mut reader, mut outcomes) = (stream.reader(), Outcomes::default());
    reader.fill(&mut file, 1 << 20).unwrap();
    reader.finish();
    reader.read(u64::MAX, true, &mut outcomes).unwrap();
    outcomes
}

#[test]
fn records_of_known_shapes_read_as_they_do_alone() {
    let all: [Properties; 6] = [
        &[],
        &[("nullValue", "{}")],
        &[("style", "flink")],
        &[("nullValue", "NA"), ("timezoneForTimestamp", "Europe/Berlin")],
        &[("nullValue", "7"), ("nullOnError", "true")],
        &[("timestampFormat", "yyyy-dd-MM HH:mm:ss"), ("nullOnError", "true")],
    ];
    let (mut lines, mut in_blocks, mut in_runs) = (0, 0, 0);
    for (seed, properties) in (0..30).zip(all.iter().cycle()) {
        let (mut stream, random) = (stream(properties), &mut Rng::with_seed(seed));
        let mut record = || {
            let shape = &mut Rng::with_seed(seed * 10 + random.u64(..3));
            let record = object(0, shape, random).into_bytes();
            let damaged = mutate(&record, random);
            let is_line =
                damaged.starts_with(b"{") && !damaged.iter().any(|it| b"\r\n".contains(it));
            if is_line && random.u8(..8) == 0 { damaged } else { record }
        };
        let records = Vec::from_iter((0..120).map(|_| record()));
        let end = if seed % 2 == 0 { &b"\n"[..] } else { b"\r\n" };
        let alone = |record: &Vec<u8>| read(&stream, &[record, end].concat()).lines;
        let expected = Vec::from_iter(records.iter().flat_map(alone));
        let file = [&records.join(end), end].concat();

        let found = read(&stream, &file);
        (lines, in_blocks) = (lines + records.len(), in_blocks + found.in_blocks);
        assert_eq!(found.lines.len(), expected.len());
        let mut decoder = decoder(&stream.serde, &stream.columns, &stream.needed, &Zone::utc());
        for ((record, found), expected) in records.iter().zip(&found.lines).zip(&expected) {
            assert_eq!(found, expected, "{}", record.escape_ascii());
            let mut row = None;
            _ = decoder.as_mut().unwrap().decode(record, &mut |it| row = Some(it.to_vec()));
            assert_eq!(row.as_ref(), expected.as_ref().ok(), "{}", record.escape_ascii());
        }

        let (decoder, mut done) = (decoder.as_mut().unwrap(), 0);
        while done < records.len() {
            let (rest, mut rows) =
                (Vec::from_iter(records[done..].iter().map(|it| &it[..])), Vec::new());
            let count = decoder.decode_plain(&rest[..rest.len().min(10)], &mut |block| {
                rows.extend(block.rows().map(|row| Ok(row.to_vec())));
            });
            assert_eq!(rows, expected[done..done + count], "{}", rest[0].escape_ascii());
            (in_runs, done) = (in_runs + count, done + count.max(1));
        }

        stream.needed.fill(Needed::No);
        let unneeded = read(&stream, &file).lines;
        assert!(unneeded.iter().map(Result::is_ok).eq(expected.iter().map(Result::is_ok)));
    }
    assert!(in_blocks > lines / 4, "only {in_blocks} of {lines} lines took the fast way");
    assert!(in_runs > lines / 4, "only {in_runs} of {lines} messages took the fast way");
}

#[test]
fn a_message_is_not_completed_by_the_next() {
    let stream = Stream::new("JsonSerDe", &[], "n LONG");
    let mut decoder =
        decoder(&stream.serde, &stream.columns, &stream.needed, &Zone::utc()).unwrap();
    decoder.decode(b"{\"n\":\n1}", &mut |_| {}).unwrap();
    let mut records = vec![&b"{\"n\":\n2}\r\n"[..]; 100];
    records.extend([&b"{\"n\":"[..], b"3}"]);
    let mut rows = Vec::new();
    assert_eq!(decoder.decode_plain(&records, &mut |it| rows.extend(it.rows().map(show))), 100);
    assert_eq!(rows, ["2"; 100]);
}

#[test]
fn a_value_does_not_go_on_past_its_line() {
    let stream = Stream::new("JsonSerDe", &[], "id INT");
    let found = stream.read("{\"x\":[],\"id\":1}\n{\"x\":[\n],\"id\":2}\n{\"x\":[],\"id\":3}\n");
    assert_starts(&found, &["1", "!2 ", "!3 ", "3"]);
}

#[test]
fn a_number_is_not_judged_by_the_part_of_it_that_has_come() {
    let stream = Stream::new("JsonSerDe", &[], "t TIMESTAMP");
    let file = "{\"t\":1704067200000}\n".repeat(2) + "{\"t\":1704067200}\n";
    for piece in 1..file.len() {
        let found = stream.read_in_pieces(file.as_bytes(), piece);
        assert_starts(&found, &["2024-", "2024-", "1970-", "?3 column `t`: \"1704067200\" "]);
    }
}

#[test]
fn an_object_can_stand_for_null_in_every_record() {
    let mut stream = Stream::new("JsonSerDe", &[("nullValue", "{}")], "r INT");
    stream.columns[0].ty = Type::row(columns("a INT"));
    assert_eq!(stream.read("{\"r\":{}}\n".repeat(3)), ["NULL"; 3]);
}
