//! What the SerDes' tests share.

mod binary;
mod json;
mod json_shapes;
mod overflow;
mod random;
mod saved_files;
mod text;
mod times;

use super::*;
use crate::properties::Written;

pub type Properties<'a> = &'a [(&'a str, &'a str)];

/// Reads `id INT, name STRING`.
pub fn columns(list: &str) -> Vec<Column> {
    let column = |item: &str| {
        let (name, ty) = item.trim().rsplit_once(' ').unwrap();
        Column::new(name, serde_json::from_value(ty.into()).unwrap())
    };
    list.split(',').map(column).collect()
}

/// A row as `1|a|NULL`.
pub fn show(row: &[Value]) -> String {
    let text =
        |value: &Value| if value.is_null() { "NULL".into() } else { value.to_text(&Zone::utc()) };
    row.iter().map(text).collect::<Vec<_>>().join("|")
}

/// A stream's SerDe and columns.
struct Stream {
    serde: Configured,
    columns: Vec<Column>,
    needed: Vec<Needed>,
}

/// Rows, rejects as `!LINE reason`, and warnings as `?LINE message`.
impl Receiver for Vec<String> {
    fn row(&mut self, row: &[Value], _: &[u8], _: u64) -> bool {
        self.push(show(row));
        true
    }

    fn reject(&mut self, reason: String, _: &[u8], line: u64) {
        self.push(format!("!{line} {reason}"));
    }

    fn warn(&mut self, message: &str, line: u64) {
        self.push(format!("?{line} {message}"));
    }
}

impl Stream {
    fn new(serde: &str, properties: Properties, list: &str) -> Stream {
        let columns = columns(list);
        Stream {
            serde: Configured::new(serde, properties),
            needed: vec![Needed::Yes; columns.len()],
            columns,
        }
    }

    /// The compiler's first complaint.
    fn problem(&self, direction: Direction) -> Option<String> {
        let properties: Vec<_> = self.serde.properties.clone().into_iter().collect();
        let written = Written {
            name: &self.serde.name,
            properties: &properties,
            settings: &Default::default(),
        };
        configure(&written, direction, &self.columns).1.pop().map(|problem| problem.message)
    }

    fn rows(&self, record: impl AsRef<[u8]>) -> Result<Vec<Vec<Value>>, String> {
        let mut decoder = decoder(&self.serde, &self.columns, &self.needed, &Zone::utc()).unwrap();
        let mut rows = Vec::new();
        let result = decoder.decode(record.as_ref(), &mut |row| rows.push(row.to_vec()));
        assert!(result.is_ok() || rows.is_empty(), "a rejected record gave rows");
        result.map(|()| rows)
    }

    /// One record's rows with `;` between them, or `!` and the reason.
    fn decode(&self, record: impl AsRef<[u8]>) -> String {
        let shown =
            |rows: Vec<Vec<Value>>| rows.iter().map(|row| show(row)).collect::<Vec<_>>().join(";");
        self.rows(record).map_or_else(|why| format!("!{why}"), shown)
    }

    fn encode(&self, row: &[Value]) -> Result<Vec<u8>, String> {
        let mut record = Vec::new();
        encoder(&self.serde, &self.columns, &Zone::utc())
            .unwrap()
            .encode(row, &mut record)
            .map(|()| record)
    }

    fn reader(&self) -> Reader {
        Input::start(None);
        Reader::new(&self.serde, &self.columns, &self.needed, &Zone::utc(), None).unwrap()
    }

    fn writer(&self) -> Writer {
        Writer::new(&self.serde, &self.columns, &Zone::utc()).unwrap()
    }

    /// What a stream of bytes gives when it arrives in pieces of this size. An error ends the list.
    fn read_in_pieces(&self, mut bytes: &[u8], piece: usize) -> Vec<String> {
        let (mut reader, mut found) = (self.reader(), Vec::new());
        loop {
            let ended = reader.fill(&mut bytes, piece).unwrap() == 0;
            if ended {
                reader.finish();
            }
            match reader.read(u64::MAX, true, &mut found) {
                Ok(()) if !ended => {}
                Ok(()) => return found,
                Err(error) => return [found, vec![format!("error: {error}")]].concat(),
            }
        }
    }

    /// Also checks that it makes no difference how the bytes arrive.
    #[track_caller]
    fn read(&self, bytes: impl AsRef<[u8]>) -> Vec<String> {
        let bytes = bytes.as_ref();
        let found = self.read_in_pieces(bytes, bytes.len() + 1);
        for piece in [1, 7] {
            assert_eq!(
                self.read_in_pieces(bytes, piece),
                found,
                "{piece}: {}",
                bytes.escape_ascii()
            );
        }
        found
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{text:?} lacks {part:?}");
}

/// Each line found starts like the one expected.
#[track_caller]
fn assert_starts(found: &[String], expected: &[&str]) {
    let alike = found.iter().zip(expected).all(|(found, start)| found.starts_with(start));
    assert!(alike && found.len() == expected.len(), "{found:#?} is not {expected:#?}");
}
