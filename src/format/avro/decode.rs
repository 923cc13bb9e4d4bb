//! Reads records by the schema that wrote them, and gives their fields to the columns by name.

use anyhow::Result;

use super::build::{Builder, Pairing, Pairings};
use super::encode::put_bytes;
use super::properties::Settings;
use super::read::Reader;
use super::schema::{Layout, Shape};
use crate::format::fit::{fit_column, fit_part};
use crate::format::misfit::Misfit;
use crate::format::registry::{MAGIC, Plans, Source, schema_id};
use crate::format::{Decoder, Envelope, Input, overflow};
use crate::properties::Values;
use crate::value::{Allowance, Column, Needed, Value, Zone, printable};

pub const NO_SCHEMA: &str = "AvroSerDe needs `schemaFile` or `registry.url`";

pub struct AvroDecoder {
    columns: Vec<Column>,
    needed: Vec<Needed>,
    zone: Zone,
    /// The user's own schema, for its aliases and defaults, where another wrote the records.
    expected: Option<Layout>,
    writers: Writers,
    /// Unlike a message's, a file's FLOAT column refuses a number that would become infinite.
    is_file: bool,
    allowance: Allowance,
    row: Vec<Value>,
    amend: Option<Amend>,
}

type Amend = Box<dyn Fn(&mut serde_json::Value)>;

enum Writers {
    /// Records are bare, and all have one schema.
    One(Plan),
    Registered(Box<Plans<Plan>>),
    /// A container file has yet to say.
    Unknown,
}

/// How the records of one schema become rows.
struct Plan {
    writer: Layout,
    /// For each of its shapes, or why records of that shape are rejected.
    pairings: Vec<Result<Pairing, String>>,
    inner: Pairings,
}

impl Plan {
    fn new(
        writer: Layout,
        expected: Option<&Layout>,
        columns: &[Column],
        zone: &Zone,
    ) -> Result<Plan, String> {
        let pair = |shape: &Shape| {
            let is_null = !shape.is_record && shape.fields.is_empty();
            let ours = expected.filter(|_| !is_null).map(|ours| (ours, &ours.shapes[..]));
            let pairing = Pairing::new(shape, ours, columns, zone).map_err(Misfit::reason)?;
            if pairing.absent.len() == columns.len() && !is_null {
                let fields: Vec<_> = shape.fields.iter().map(|field| field.name.as_str()).collect();
                return Err(format!(
                    "no column is among the schema's fields, {}",
                    fields.join(", ")
                ));
            }
            Ok(pairing)
        };
        let pairings: Vec<_> = writer.shapes.iter().map(pair).collect();
        let with_fields =
            writer.shapes.iter().zip(&pairings).filter(|(it, _)| !it.fields.is_empty());
        match with_fields.map(|(_, pairing)| pairing).min_by_key(|pairing| pairing.is_err()) {
            Some(Ok(_)) => Ok(Plan { writer, pairings, inner: Pairings::default() }),
            Some(Err(why)) => Err(why.clone()),
            None => Err("the schema has no fields".into()),
        }
    }
}

/// Warns of the columns and fields that neither the writer's schema nor the user's knows, which
/// are most often misspelt.
fn warn_of_lacking(writer: &Layout, expected: Option<&Layout>, columns: &[Column]) {
    let unknown = expected.map(|ours| ours.unmatched(columns));
    let is_unknown = |name: &&String| unknown.as_ref().is_none_or(|all| all.contains(name));
    for name in writer.unmatched(columns).iter().filter(is_unknown) {
        Input::current().warn_of_lack(name, || {
            let fields = writer.shapes.iter().flat_map(|shape| &shape.fields);
            let names = Vec::from_iter(fields.take(20).map(|field| field.name.as_str()));
            let is_column = columns.iter().any(|column| column.name == *name);
            let has = if is_column { format!("; it has {}", names.join(", ")) } else { "".into() };
            printable(format!("`{name}` is NULL where the writer's Avro schema lacks it{has}"))
        });
    }
}

fn registered_layout(source: Source) -> Result<Layout, String> {
    source.expect("AVRO", "Avro")?;
    Layout::parse(&source.text, &Vec::from_iter(source.references.into_iter().map(|it| it.1)))
}

impl AvroDecoder {
    /// For records that come one by one.
    pub fn new(
        values: &Values,
        columns: &[Column],
        needed: &[Needed],
        zone: &Zone,
    ) -> Result<AvroDecoder> {
        let mut decoder = AvroDecoder::for_file(values, columns, needed, zone)?;
        decoder.is_file = false;
        if let Writers::Unknown = decoder.writers {
            let ours = decoder.expected.take().ok_or(NO_SCHEMA.to_string());
            let plan = ours.and_then(|ours| Plan::new(ours, None, columns, zone));
            decoder.writers = Writers::One(plan.map_err(anyhow::Error::msg)?);
        }
        Ok(decoder)
    }

    /// Without a registry, it reads nothing before `set_writer`.
    pub fn for_file(
        values: &Values,
        columns: &[Column],
        needed: &[Needed],
        zone: &Zone,
    ) -> Result<AvroDecoder> {
        let Settings { schema, mut registry, subject } = Settings::of(values)?;
        let expected = schema.map(|(_, layout)| layout).or_else(|| {
            let subject = subject.as_ref()?;
            let latest = registry.as_mut()?.latest(subject).and_then(registered_layout);
            let warn =
                |why: &String| log::warn!("no defaults come from subject `{subject}`: {why}");
            latest.inspect_err(warn).ok()
        });
        let plans = registry.map(|registry| Box::new(Plans::new(registry, subject)));
        Ok(AvroDecoder {
            columns: columns.to_vec(),
            needed: needed.to_vec(),
            zone: zone.clone(),
            expected,
            writers: plans.map_or(Writers::Unknown, Writers::Registered),
            is_file: true,
            allowance: Allowance::for_size(values.size("maxRecordSize").unwrap_or(0) as usize),
            row: vec![Value::Null; columns.len()],
            amend: None,
        })
    }

    /// Has each schema that a record names go through `amend` before it is parsed.
    pub fn amend_schemas(&mut self, amend: impl Fn(&mut serde_json::Value) + 'static) {
        self.amend = Some(Box::new(amend));
    }

    pub(super) fn set_writer(&mut self, writer: Layout) -> Result<(), String> {
        let plan = Plan::new(writer, self.expected.as_ref(), &self.columns, &self.zone)?;
        warn_of_lacking(&plan.writer, self.expected.as_ref(), &self.columns);
        self.writers = Writers::One(plan);
        Ok(())
    }

    /// The records of a block, which must be exactly so many.
    pub(super) fn split<'a>(&self, block: &'a [u8], count: usize) -> Result<Vec<&'a [u8]>, String> {
        let Writers::One(Plan { writer, .. }) = &self.writers else { return Err(NO_SCHEMA.into()) };
        let (mut reader, mut records) = (Reader::new(block, writer, &self.zone), Vec::new());
        for number in 1..=count {
            let start = block.len() - reader.rest.len();
            let mut pass = || {
                let shape = if writer.is_union { reader.index(writer.shapes.len())? } else { 0 };
                writer.shapes[shape].fields.iter().try_for_each(|field| reader.skip(&field.schema))
            };
            pass().map_err(|why| format!("in number {number}, {why}"))?;
            records.push(&block[start..block.len() - reader.rest.len()]);
        }
        match reader.rest.len() {
            0 => Ok(records),
            extra => Err(format!("{extra} bytes are left over")),
        }
    }

    pub fn read(
        &mut self,
        envelope: Option<&dyn Envelope>,
        record: &[u8],
    ) -> Result<&[Value], String> {
        let AvroDecoder {
            columns,
            needed,
            zone,
            expected,
            writers,
            is_file,
            allowance,
            row,
            amend,
        } = self;
        allowance.start_record();
        let is_bare = matches!(writers, Writers::One(_));
        let (Plan { writer, pairings, inner }, body) = match writers {
            Writers::One(plan) => (plan, record),
            Writers::Registered(plans) => {
                let (id, after, body) = schema_id(envelope, record)?;
                if after.is_some_and(|after| !after.is_empty()) {
                    return Err("its header holds more than an Avro schema's id".into());
                }
                let plan = |mut source: Source| {
                    if let Some(amend) = amend
                        && let Ok(mut schema) = serde_json::from_str(&source.text)
                    {
                        amend(&mut schema);
                        source.text = schema.to_string();
                    }
                    let plan =
                        Plan::new(registered_layout(source)?, expected.as_ref(), columns, zone);
                    plan.inspect(|plan| warn_of_lacking(&plan.writer, expected.as_ref(), columns))
                };
                (plans.get(envelope, id, plan)?, body)
            }
            Writers::Unknown => return Err(NO_SCHEMA.into()),
        };
        let framed = |why: String| match body {
            [MAGIC, 0, ..] if is_bare => {
                format!("{why}; if it starts with a schema's id, set `registry.url`")
            }
            _ => why,
        };
        let mut with_length = Vec::new();
        let mut reader = Reader::new(body, writer, zone);
        if !is_bare && writer.is_raw() {
            put_bytes(body, None, &mut with_length);
            reader.rest = &with_length;
        }
        let shape = match writer.is_union {
            true => reader.index(pairings.len()).map_err(framed)?,
            false => 0,
        };
        let pairing = pairings[shape].as_ref().map_err(String::clone)?;
        let mut builder = Builder { expected: expected.as_ref(), pairings: inner, allowance };
        for (field, targets) in writer.shapes[shape].fields.iter().zip(&pairing.targets) {
            let in_field = |why| framed(format!("field `{}`: {why}", field.name));
            let start = reader.rest;
            if targets.is_empty() {
                reader.skip(&field.schema).map_err(in_field)?;
            }
            for &place in targets {
                let column = &columns[place];
                reader.rest = start;
                row[place] = if column.ty.is_nested() {
                    let built = overflow::in_column(column, || {
                        builder.value(&mut reader, &field.schema, column, &needed[place])
                    });
                    built.map_err(|misfit| misfit.in_field(&column.name).reason())?
                } else {
                    let value = reader.value(&field.schema, column.ty).map_err(in_field)?;
                    match is_file {
                        true => fit_part(value, column, zone, allowance)
                            .map_err(|why| Misfit::from(why).in_field(&column.name).reason())?,
                        false => fit_column(value, column, zone)?,
                    }
                };
            }
        }
        if let extra @ 1.. = reader.rest.len() {
            return Err(framed(format!("{extra} bytes are left over, so its schema is another")));
        }
        for (place, value) in &pairing.absent {
            row[*place] = value.clone();
        }
        Ok(row)
    }
}

impl Decoder for AvroDecoder {
    fn decode(&mut self, record: &[u8], out: &mut dyn FnMut(&[Value])) -> Result<(), String> {
        self.read(None, record).map(out)
    }

    fn decode_message(
        &mut self,
        envelope: &dyn Envelope,
        record: &[u8],
        out: &mut dyn FnMut(&[Value]),
    ) -> Result<(), String> {
        self.read(Some(envelope), record).map(out)
    }
}
