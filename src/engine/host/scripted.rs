//! What stands in for the feeds, lookups and sinks in a test, and for the sinks in a dry run.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::Result;

use super::input::Decoding;
use super::scripted_source::ScriptedSource;
use super::{Answer, Command, Event, Hosted, Request, Step};
use crate::connector::{Reject, Sink, SinkSpec};
use crate::descriptor::Descriptor;
use crate::descriptor::LookupSpec;
use crate::format::{self, Encoder};
use crate::operator::Lookup;
use crate::properties::Configured;
use crate::task::{Chunk, Feed, Reached, SourceReader, SourceState};
use crate::value::json::{self, Scalars, Standard};
use crate::value::{Column, Needed, Row, Type, Value, Zone};

/// Makes a chunk of each step.
pub struct ScriptedFeed {
    hosted: Hosted,
    reader: SourceReader,
    decoding: Decoding,
    step: Rc<RefCell<Option<Step>>>,
}

impl ScriptedFeed {
    pub fn new(hosted: Hosted) -> Result<ScriptedFeed> {
        let (spec, task) = (hosted.source_spec()?, hosted.task());
        let (step, decoding) = (Rc::default(), Decoding::start(&hosted));
        let source = ScriptedSource::new(Rc::clone(&step), &spec, task.component)?;
        Ok(ScriptedFeed {
            reader: hosted.reader(Box::new(source), hosted.outputs()?)?,
            decoding,
            hosted,
            step,
        })
    }
}

impl Feed for ScriptedFeed {
    fn seek(&mut self, state: Arc<SourceState>) -> Result<()> {
        self.hosted.control.command.tell(Event::Started);
        self.reader.seek(&state)
    }

    fn next(&mut self) -> Result<Option<Chunk>> {
        let Ok(request) = self.hosted.requests.try_recv() else { return Ok(None) };
        let Request::Step(step) = request else {
            self.reader.stop();
            return self.reader.chunk().map(Some);
        };
        let (number, clock) = (step.number, step.clock);
        self.step.replace(Some(step));
        self.decoding.read(&mut self.reader, Duration::ZERO, clock)?;
        let mut chunk = self.reader.chunk()?;
        chunk.step = Some((number, clock));
        Ok(Some(chunk))
    }

    fn reached(&mut self, reached: Reached) -> Result<()> {
        let done = reached.done.then_some(Event::Done { generation: reached.generation });
        let events = reached.step.map(Event::Stepped).into_iter().chain(done);
        events.for_each(|event| self.hosted.control.command.tell(event));
        Ok(())
    }
}

struct ScriptedLookup {
    spec: LookupSpec,
    zone: Zone,
    answers: Arc<Mutex<Vec<Answer>>>,
}

pub fn lookup(spec: LookupSpec, zone: Zone, answers: Arc<Mutex<Vec<Answer>>>) -> Box<dyn Lookup> {
    Box::new(ScriptedLookup { spec, zone, answers })
}

/// A value that a case gives as text, which is JSON for a nested column, and Base64 for BYTES.
pub(super) fn typed(text: &Value, column: &Column, zone: &Zone) -> Result<Value, String> {
    match (text.as_str(), column.ty) {
        (None, _) | (_, Type::String) => Ok(text.clone()),
        (Some(text), Type::Bytes) => Standard(zone).read(text, true, column),
        (Some(text), ty) if ty.is_nested() => {
            json::read(text, column, &Needed::Yes, &Standard(zone))
        }
        (Some(text), _) if column.refinement.is_some() => Standard(zone).read(text, true, column),
        (Some(text), ty) => Value::parse(text.as_bytes(), ty, zone),
    }
}

impl ScriptedLookup {
    fn typed_row(&self, row: &[Value]) -> Result<Row, String> {
        let columns = &self.spec.columns;
        if row.len() != columns.len() {
            return Err(format!("it has {} values for {} columns", row.len(), columns.len()));
        }
        row.iter().zip(columns).map(|(text, column)| typed(text, column, &self.zone)).collect()
    }
}

impl Lookup for ScriptedLookup {
    fn find(&mut self, args: &[Value]) -> Result<Result<Arc<[Row]>, String>> {
        let answers = self.answers.lock().unwrap_or_else(PoisonError::into_inner);
        let is_same = |(at, text): (usize, &Value)| {
            let (ty, key) =
                (self.spec.args[at].ty(), self.spec.table.as_ref().map(|it| it.keys[at]));
            let column =
                key.map(|key| self.spec.columns[key].clone()).filter(|column| column.ty == ty);
            typed(text, &column.unwrap_or(ty.into()), &self.zone).as_ref() == Ok(&args[at])
        };
        let answer = answers.iter().rfind(|answer| {
            answer.datasource.eq_ignore_ascii_case(&self.spec.name)
                && answer.args.len() == args.len()
                && answer.args.iter().enumerate().all(is_same)
        });
        let rows = answer.into_iter().flat_map(|answer| &answer.rows);
        match rows.map(|row| self.typed_row(row)).collect() {
            Ok(rows) => Ok(Ok(rows)),
            Err(why) => anyhow::bail!("a row given for {} does not fit it: {why}", self.spec.name),
        }
    }
}

/// A sink that gives its records to the command.
struct Shown {
    encoder: Box<dyn Encoder>,
    record: Vec<u8>,
    show: ShowRecord,
}

type ShowRecord = Box<dyn Fn(&[u8]) -> Result<()>>;

impl Sink for Shown {
    fn write(&mut self, row: &[Value]) -> Result<Result<(), String>> {
        self.record.clear();
        match self.encoder.encode(row, &mut self.record) {
            Ok(()) => (self.show)(&self.record).map(Ok),
            refused => Ok(refused),
        }
    }

    fn flush(&mut self) -> Result<Vec<Reject>> {
        Ok(Vec::new())
    }
}

/// A test's records and the terminal are UTF-8, whatever the real stream's `encoding`.
pub(super) fn as_utf8(serde: &Configured) -> Configured {
    let mut serde = serde.clone();
    serde.properties.remove("encoding");
    serde
}

/// Rows that would not be written as text are shown as JSON. Avro's encoder could also register
/// its schema, which is a write.
pub fn shown_encoder(spec: &SinkSpec, zone: &Zone) -> Result<Box<dyn Encoder>> {
    let is_text = !matches!(
        spec.serde.name.as_str(),
        "AvroSerDe" | "DebeziumAvroSerDe" | "BinarySerDe" | "ParquetSerDe" | "ProtobufSerDe"
    ) && !crate::connector::kafka::has_metadata(&spec.connector);
    let serde = if is_text { as_utf8(&spec.serde) } else { Configured::new("JsonSerDe", &[]) };
    format::encoder(&serde, &spec.columns, zone)
}

fn shown(spec: &SinkSpec, zone: &Zone, show: ShowRecord) -> Result<Box<dyn Sink>> {
    Ok(Box::new(Shown { encoder: shown_encoder(spec, zone)?, record: Vec::new(), show }))
}

pub fn recorder(
    stream: &str,
    spec: &SinkSpec,
    zone: &Zone,
    command: Arc<dyn Command>,
) -> Result<Box<dyn Sink>> {
    let stream = stream.to_owned();
    let show = move |record: &[u8]| {
        let record = String::from_utf8_lossy(record).into_owned();
        command.tell(Event::Record { stream: stream.clone(), record });
        Ok(())
    };
    shown(spec, zone, Box::new(show))
}

/// Where there are several outputs, each line starts with its stream's name.
pub fn printer(
    descriptor: &Descriptor,
    stream: &str,
    spec: &SinkSpec,
    zone: &Zone,
    command: Arc<dyn Command>,
) -> Result<Box<dyn Sink>> {
    let label = if descriptor.sinks().count() > 1 { format!("{stream}: ") } else { String::new() };
    shown(
        spec,
        zone,
        Box::new(move |record| command.print(&[label.as_bytes(), record, b"\n"].concat())),
    )
}
