//! From the fields of tuples to rows, and back.

use std::io::Write;

use anyhow::{Result, bail};

use super::shape::{Input, Output};
use super::wire::{self, Cursor, tag};
use crate::task::fused::Results;
use crate::user;
use crate::value::{Block, Column, RowKind, Type, Value, Zone};

const FRAME_BYTES: usize = 64 << 10;

/// The shim sends the usual classes as they are, and any other as JSON.
enum Field<'a> {
    Null,
    Long(i64),
    Double(f64),
    Text(&'a str),
    Json(&'a str),
}

impl<'a> Field<'a> {
    #[inline]
    fn read(from: &mut Cursor<'a>) -> Result<Field<'a>> {
        Ok(match from.take()? {
            [tag::NULL] => Field::Null,
            [tag::LONG] => Field::Long(from.long()?),
            [tag::DOUBLE] => Field::Double(f64::from_be_bytes(from.take()?)),
            [tag::TEXT] => Field::Text(from.text()?),
            [tag::JSON] => Field::Json(from.text()?),
            [other] => bail!("a field has the unknown tag {other}"),
        })
    }

    fn json(&self) -> String {
        match *self {
            Field::Null => "null".into(),
            Field::Long(number) => number.to_string(),
            Field::Double(number) => number.to_string(),
            Field::Text(text) => serde_json::Value::from(text).to_string(),
            Field::Json(json) => json.into(),
        }
    }

    #[inline]
    fn fit(&self, column: &Column, zone: &Zone) -> Result<Value, String> {
        Ok(match (self, column.ty) {
            (Field::Null, _) => Value::Null,
            (Field::Long(number), Type::Long) => Value::Long(*number),
            (Field::Long(number), Type::Int)
                if let (Ok(number), None) = (i32::try_from(*number), column.refinement) =>
            {
                Value::Int(number)
            }
            (Field::Long(millis), Type::Timestamp) => Value::Timestamp(*millis),
            (Field::Double(number), Type::Double) => Value::Double(*number),
            (Field::Text(text), Type::String) => (*text).into(),
            (Field::Json(json), _) => user::read_value(json, column, zone)?,
            _ => user::read_value(&self.json(), column, zone)?,
        })
    }
}

/// Reads one tuple's fields into `row`. The inner error says why they do not fit the input.
#[inline]
pub fn read_row(from: &mut Cursor, input: &Input, row: &mut [Value]) -> Result<Result<(), String>> {
    let mut outcome = Ok(());
    for (column, value) in input.columns.iter().zip(row) {
        match Field::read(from)?.fit(column, &input.zone) {
            Ok(fitted) => value.set(fitted),
            Err(why) => outcome = outcome.and(Err(why)),
        }
    }
    Ok(outcome)
}

/// The tuple that starts here, as a reject shows it.
pub fn record(mut from: Cursor, input: &Input) -> String {
    let fields = input.columns.iter().map_while(|_| Some(Field::read(&mut from).ok()?.json()));
    format!("[{}]", Vec::from_iter(fields).join(","))
}

/// Sends rows to the shim.
pub struct Emitter<W> {
    out: W,
    outputs: Vec<Output>,
    rows: Vec<u8>,
    /// The place in its batch of the tuple that is causing rows, if that is known.
    pub anchor: Option<usize>,
    pub count: u64,
}

impl<W: Write> Emitter<W> {
    pub fn new(out: W, outputs: Vec<Output>) -> Emitter<W> {
        Emitter { out, outputs, rows: Vec::new(), anchor: None, count: 0 }
    }

    /// Sends a frame, after the rows so far.
    pub fn send(&mut self, kind: u8, body: &[u8]) -> Result<()> {
        self.send_rows()?;
        wire::write_frame(&mut self.out, kind, body)?;
        Ok(self.out.flush()?)
    }

    fn send_rows(&mut self) -> Result<()> {
        if !self.rows.is_empty() {
            wire::write_frame(&mut self.out, wire::ROWS, &self.rows)?;
            self.rows.clear();
        }
        Ok(())
    }
}

impl<W: Write> Results for Emitter<W> {
    fn rows(&mut self, output: usize, rows: Block) -> Result<()> {
        self.count += rows.len() as u64;
        for row in rows.rows() {
            let (Output { columns, updates, zone, .. }, out) =
                (&self.outputs[output], &mut self.rows);
            out.extend(self.anchor.map_or(-1, |place| place as i32).to_be_bytes());
            out.extend((output as u32).to_be_bytes());
            row.iter().zip(columns).for_each(|(value, column)| write(value, column, zone, out));
            if *updates {
                counted(tag::TEXT, RowKind::split(row, true).0.symbol().as_bytes(), out);
            }
            if out.len() >= FRAME_BYTES {
                self.send_rows()?;
            }
        }
        Ok(())
    }
}

/// Writes a value as one of the classes that Storm can send between workers as it is set up.
fn write(value: &Value, column: &Column, zone: &Zone, out: &mut Vec<u8>) {
    let parts = column.ty.parts();
    match value {
        Value::Null => out.push(tag::NULL),
        Value::Int(number) => fixed(tag::INT, number.to_be_bytes(), out),
        Value::Long(number) | Value::Timestamp(number) => {
            fixed(tag::LONG, number.to_be_bytes(), out)
        }
        Value::Float(number) => fixed(tag::FLOAT, number.to_be_bytes(), out),
        Value::Double(number) => fixed(tag::DOUBLE, number.to_be_bytes(), out),
        Value::Boolean(truth) => fixed(tag::BOOLEAN, [u8::from(*truth)], out),
        Value::String(text) => counted(tag::TEXT, text.as_bytes(), out),
        Value::Bytes(bytes) => counted(tag::BYTES, bytes, out),
        Value::Decimal(_) | Value::Date(_) | Value::Time(_) => {
            let mut text = Vec::new();
            value.write_for(column, zone, &mut text);
            counted(tag::TEXT, &text, out);
        }
        Value::Array(values) | Value::Map(values) => {
            let (tag, each) =
                if let Value::Map(_) = value { (tag::MAP, 2) } else { (tag::LIST, 1) };
            fixed(tag, ((values.len() / each) as u32).to_be_bytes(), out);
            values
                .iter()
                .zip(parts.iter().cycle())
                .for_each(|(it, part)| write(it, part, zone, out));
        }
        Value::Row(fields) => {
            fixed(tag::MAP, (parts.len() as u32).to_be_bytes(), out);
            for (field, part) in fields.iter().zip(parts) {
                counted(tag::TEXT, part.name.as_bytes(), out);
                write(field, part, zone, out);
            }
        }
    }
}

#[inline]
fn fixed<const N: usize>(tag: u8, bytes: [u8; N], out: &mut Vec<u8>) {
    out.push(tag);
    out.extend(bytes);
}

fn counted(tag: u8, bytes: &[u8], out: &mut Vec<u8>) {
    fixed(tag, (bytes.len() as u32).to_be_bytes(), out);
    out.extend_from_slice(bytes);
}
