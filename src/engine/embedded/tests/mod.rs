//! Sessions, driven by frames as the shim drives them.

mod checkpoints;
mod groupings;
mod rows;

use std::cell::RefCell;
use std::io::Write;
use std::rc::Rc;

use anyhow::Result;
use serde_json::{Value, json};

use super::session::Session;
use super::wire::{self, Cursor, tag};
use super::{FORCED_SETTINGS, Setup, describe};
use crate::cli::script::{Overrides, compile_quietly};

fn described(script: &str) -> Result<Value> {
    let set = FORCED_SETTINGS.map(|(key, value)| (key.into(), value.into())).into();
    describe(&compile_quietly("script", script, &[], &Overrides { set, parameters: Vec::new() })?)
}

/// A component with one task. `grouping` is a kind, or else the fields.
fn from(component: &str, fields: &str, grouping: &str) -> Value {
    let is_kind = ["shuffle", "global", "all", "direct"].contains(&grouping);
    json!({
        "component": component,
        "stream": "default",
        "fields": Vec::from_iter(fields.split(' ')),
        "grouping": if is_kind { grouping } else { "fields" },
        "keys": Vec::from_iter(grouping.split(' ').filter(|_| !is_kind)),
        "tasks": 1,
    })
}

fn setup(script: &str, tasks: usize, subscriptions: &[Value]) -> Setup {
    let json = json!({
        "descriptor": described(script).unwrap_or_else(|why| panic!("{script}: {why}"))["descriptor"],
        "wiring": { "component": "q", "tasks": tasks, "subscriptions": subscriptions },
        "task": {
            "topology": "t", "run": "t-1", "index": 0, "shim": "a", "replay_millis": 1000,
            "folder": std::env::temp_dir(),
        },
    });
    serde_json::from_value(json).unwrap()
}

#[derive(Clone, Default)]
struct Pipe(Rc<RefCell<Vec<u8>>>);

impl Write for Pipe {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.borrow_mut().write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Stands in for the shim.
struct Shim {
    session: Session<Pipe>,
    pipe: Pipe,
    widths: Vec<usize>,
    /// The last batch that was sent, and the last that is known to be saved.
    number: i64,
    saved: i64,
    clock: i64,
}

impl Shim {
    fn start(setup: &Setup) -> Result<Shim> {
        let (pipe, described) = (Pipe::default(), describe(&setup.descriptor()?)?);
        let session = Session::start(setup, 0, pipe.clone())?;
        let (_, ready) = wire::read_frame(&mut &pipe.0.take()[..])?.unwrap();
        let saved = serde_json::from_slice::<Value>(&ready)?["saved"].as_i64().unwrap();
        let outputs = described["outputs"].as_array().unwrap().iter();
        let widths = outputs.map(|it| it["fields"].as_array().unwrap().len()).collect();
        Ok(Shim { session, pipe, widths, number: saved, saved, clock: 0 })
    }

    /// Each tuple starts with its sender. Each row starts with its anchor and its output.
    fn send(&mut self, flags: u8, tuples: Value) -> Result<Vec<Value>> {
        self.number += 1;
        let mut body =
            [&self.number.to_be_bytes()[..], &self.clock.to_be_bytes(), &[flags]].concat();
        for tuple in tuples.as_array().unwrap() {
            let (sender, fields) = tuple.as_array().unwrap().split_first().unwrap();
            body.extend((sender.as_u64().unwrap() as u32).to_be_bytes());
            fields.iter().for_each(|field| write_field(field, &mut body));
        }
        self.session.on_batch(&body)?;
        let (answer, mut rows) = (self.pipe.0.take(), Vec::new());
        let mut answer = &answer[..];
        while let Some((kind, body)) = wire::read_frame(&mut answer)? {
            let mut rest = Cursor(&body);
            if kind == wire::SAVED {
                self.saved = rest.long()?;
            }
            while kind == wire::ROWS && !rest.0.is_empty() {
                let (anchor, output) = (rest.count()? as i32, rest.count()?);
                let fields = (0..self.widths[output]).map(|_| read_field(&mut rest));
                rows.push([json!(anchor), json!(output)].into_iter().chain(fields).collect());
            }
        }
        Ok(rows)
    }

    /// The rows' fields alone, as one JSON array.
    fn rows(&mut self, flags: u8, tuples: Value) -> Value {
        let rows = self.send(flags, tuples).unwrap();
        rows.iter().map(|row| Value::from(&row.as_array().unwrap()[2..])).collect()
    }
}

fn write_field(field: &Value, out: &mut Vec<u8>) {
    let (tag, text) = match field {
        Value::Null => return out.push(tag::NULL),
        Value::Number(number) if let Some(long) = number.as_i64() => {
            out.push(tag::LONG);
            return out.extend(long.to_be_bytes());
        }
        Value::String(text) => (tag::TEXT, text.clone()),
        other => (tag::JSON, other.to_string()),
    };
    out.push(tag);
    out.extend((text.len() as u32).to_be_bytes());
    out.extend(text.as_bytes());
}

fn read_field(from: &mut Cursor) -> Value {
    match from.take::<1>().unwrap()[0] {
        tag::NULL => Value::Null,
        tag::INT => json!(i32::from_be_bytes(from.take().unwrap())),
        tag::LONG => json!(from.long().unwrap()),
        tag::DOUBLE => json!(f64::from_be_bytes(from.take().unwrap())),
        tag::BOOLEAN => json!(from.take::<1>().unwrap() != [0]),
        tag::TEXT => json!(from.text().unwrap()),
        tag::LIST => (0..from.count().unwrap()).map(|_| read_field(from)).collect(),
        tag::MAP => {
            let count = from.count().unwrap();
            let entry = |_| (read_field(from).as_str().unwrap().to_owned(), read_field(from));
            Value::Object((0..count).map(entry).collect())
        }
        other => panic!("the tag {other}"),
    }
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, part: &str) {
    let why = format!("{:#}", outcome.err().expect("it should have failed"));
    assert!(why.contains(part), "{why}");
}

const WORDS: &str = "CREATE INPUT STREAM words (word STRING) SOURCE StormTuples;
    CREATE OUTPUT STREAM o SINK StormTuples;
    INSERT INTO o SELECT word, count(*) AS n FROM words GROUP BY word;";

/// Sums in windows of ten milliseconds.
const SUMS: &str = "CREATE INPUT STREAM s (k STRING, v LONG, ts LONG) WATERMARK ts
    SOURCE StormTuples PROPERTIES (rejects = 'bad');
    CREATE OUTPUT STREAM o SINK StormTuples;
    CREATE OUTPUT STREAM late SINK StormTuples;
    INSERT INTO o SELECT k, sum(v) FROM s[TUMBLE 10 MILLISECONDS] GROUP BY k;
    INSERT INTO late SELECT origin FROM bad;";
