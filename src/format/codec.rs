//! Building a SerDe's reader or writer from its properties.

use anyhow::{Error, Result, bail};
use encoding_rs::{Encoding, UTF_8};

use super::avro::{AvroDecoder, AvroEncoder, ContainerReader, ContainerWriter};
use super::binary::Binary;
use super::catalog::{self, Format};
use super::changes::{
    self, ChangeDecoder, ChangeEncoder, DebeziumAvroDecoder, DebeziumAvroEncoder, Marked,
};
use super::delimited::{Delimited, DelimitedEncoder, Syntax, Tolerance};
use super::field::Fields;
use super::json::{JsonDecoder, JsonEncoder};
use super::key_value::KeyValue;
use super::pattern::Pattern;
use super::print::Printer;
use super::protobuf::{ProtobufDecoder, ProtobufEncoder};
use super::raw::Raw;
use super::stream::{Frames, Framing, Prefixed};
use super::style::{Style, advising_options};
use super::{Decoder, Dialect, Encoder, Envelope, charset, parquet};
use crate::properties::{Configured, Values};
use crate::value::{Block, Column, Needed, RowKind, Value, Zone};

pub const NOT_A_STREAM: &str =
    "records that name their schema in a registry can only be Kafka's messages";

/// A SerDe whose properties have been checked.
pub(super) struct Codec<'a> {
    format: Format,
    /// What is around each row, in a format of changes.
    changes: Option<changes::Envelope>,
    values: Values<'a>,
    columns: &'a [Column],
    dialect: Dialect,
    /// That of whole records. BinarySerDe applies its own to each string.
    pub encoding: &'static Encoding,
    /// `maxRecordSize`.
    pub limit: usize,
}

/// Reads records that are UTF-8. Delimited text and lines of JSON have a faster way, and the first
/// perhaps a header.
pub(super) enum Parser {
    Delimited(Box<Delimited>),
    JsonLines(Box<JsonDecoder>),
    Other(Box<dyn Decoder>),
}

impl Parser {
    #[inline]
    pub fn delimited(&mut self) -> Option<&mut Delimited> {
        match self {
            Parser::Delimited(parser) => Some(parser),
            _ => None,
        }
    }

    #[inline]
    pub fn decoder(&mut self) -> &mut dyn Decoder {
        match self {
            Parser::Delimited(parser) => parser.as_mut(),
            Parser::JsonLines(parser) => parser.as_mut(),
            Parser::Other(parser) => parser.as_mut(),
        }
    }
}

impl<'a> Codec<'a> {
    pub fn open(serde: &'a Configured, columns: &'a [Column], zone: &Zone) -> Result<Codec<'a>> {
        let Some((format, found)) = catalog::find(&serde.name) else {
            bail!("there is no SerDe `{}`", serde.name)
        };
        let values = found.definition.open(serde)?;
        let mut dialect = Dialect::new(&values, zone)?;
        if !format.is_text() {
            dialect.zone = Column::zone_of_all(columns, &dialect.zone).clone();
        }
        let encoding = if format.is_text() { charset::of(&values) } else { UTF_8 };
        let limit = values.size("maxRecordSize").unwrap_or_default() as usize;
        let changes = changes::Envelope::of(&serde.name);
        Ok(Codec { format, changes, values, columns, dialect, encoding, limit })
    }

    fn separator(&self) -> &str {
        self.values.text("separator").unwrap_or_default()
    }

    fn syntax(&self) -> Syntax {
        let mut syntax = Syntax::new(self.separator(), self.format == Format::Csv);
        let escape = match self.format {
            Format::Csv => self.values.text("escape"),
            // Its values have no quotes if they could not be told from its separator.
            Format::KeyValue if !self.separator().contains(['"', '\\']) => Some("\\"),
            _ => None,
        };
        if self.format == Format::Csv {
            syntax.quote =
                self.values.text("quote").and_then(|it| it.bytes().next()).unwrap_or(b'"');
        }
        // A quote that escapes a quote is the doubled one of every CSV.
        syntax.escape =
            escape.and_then(|it| it.bytes().next()).filter(|byte| *byte != syntax.quote);
        let is_flink = self.dialect.style.is_flink();
        syntax.pads = !is_flink || self.format == Format::Csv && self.values.flag("trimSpaces");
        syntax.escapes_all = is_flink && syntax.escape.is_some();
        syntax
    }

    fn tolerance(&self) -> Tolerance {
        let [comments, trims_spaces, extra_fields, missing_fields] =
            ["comments", "trimSpaces", "extraFields", "missingFields"]
                .map(|key| self.values.flag(key));
        Tolerance { comments, trims_spaces, extra_fields, missing_fields }
    }

    /// What a table calls it, if that is how the user will know its properties.
    pub fn table_format(&self) -> Option<&'static str> {
        let name = if self.format == Format::Json { "json" } else { "csv" };
        (self.dialect.style.is_flink() && self.changes.is_none()).then_some(name)
    }

    /// Whether its records are only shown, and need not read back.
    pub fn is_for_people(&self) -> bool {
        self.format == Format::Print || self.dialect.style == Style::Display
    }

    fn binary(&self) -> Result<Binary> {
        Binary::new(&self.values, self.dialect.clone(), self.columns).map_err(Error::msg)
    }

    pub fn header(&self) -> Option<bool> {
        self.values.is_set("header").then(|| self.values.flag("header"))
    }

    pub fn title_lines(&self) -> u64 {
        self.values.is_set("skipLines").then(|| self.values.int("skipLines")).flatten().unwrap_or(0)
            as u64
    }

    pub fn extension(&self) -> &'static str {
        match self.format {
            Format::Csv => "csv",
            Format::Json => "jsonl",
            Format::Binary => "bin",
            Format::Protobuf => "pb",
            _ => "txt",
        }
    }

    pub fn framing(&self) -> Result<Framing> {
        Ok(match self.format {
            Format::Csv => Framing::Quoted(self.syntax().into()),
            Format::Binary => Framing::Fixed(self.binary()?.record_length()),
            Format::Json if self.values.flag("multiline") => Framing::JsonValues,
            Format::Avro | Format::Protobuf if self.values.is_set("registry.url") => {
                bail!(NOT_A_STREAM)
            }
            Format::Avro | Format::Protobuf => Framing::Frames,
            Format::Parquet => bail!(parquet::ONLY_FILES),
            Format::Raw => {
                Raw::new(&self.values, self.columns)?.width().map_or(Framing::Lines, Framing::Fixed)
            }
            _ => Framing::Lines,
        })
    }

    /// How a stream is read if its framing is `Frames`.
    pub fn frames(&self, needed: &[Needed]) -> Result<Box<dyn Frames>> {
        if self.format != Format::Avro {
            return Ok(Box::new(Prefixed { decoder: self.decoder(needed)?, limit: self.limit }));
        }
        let decoder =
            AvroDecoder::for_file(&self.values, self.columns, needed, &self.dialect.zone)?;
        Ok(Box::new(ContainerReader::new(&self.values, decoder)))
    }

    /// Whether even a byte order mark and a blank line are data.
    pub fn is_raw(&self) -> bool {
        self.format == Format::Raw
    }

    pub fn parser(&self, needed: &[Needed]) -> Result<Parser> {
        if let Some(envelope) = self.changes {
            let (values, dialect) = (&self.values, &self.dialect);
            return Ok(Parser::Other(match self.format {
                Format::Avro => {
                    Box::new(DebeziumAvroDecoder::new(values, self.columns, &dialect.zone)?)
                }
                _ => Box::new(ChangeDecoder::new(
                    envelope,
                    values,
                    dialect,
                    (self.columns, needed),
                    self.limit,
                )?),
            }));
        }
        let fields = Fields::new(self.dialect.clone(), self.columns, needed, self.limit);
        Ok(Parser::Other(match self.format {
            Format::Simple | Format::Csv => {
                let parser = Delimited::new(self.syntax(), self.tolerance(), fields);
                return Ok(Parser::Delimited(Box::new(parser)));
            }
            Format::KeyValue => Box::new(KeyValue::new(self.syntax(), fields)),
            Format::Json => match JsonDecoder::new(&self.values, fields).map_err(Error::msg)? {
                parser if self.values.flag("multiline") => Box::new(parser),
                parser => return Ok(Parser::JsonLines(Box::new(parser))),
            },
            Format::Regex => {
                let pattern = self.values.text("pattern").unwrap_or_default();
                Box::new(Pattern::new(pattern, fields).map_err(Error::msg)?)
            }
            Format::Binary => Box::new(self.binary()?),
            Format::Parquet => bail!(parquet::ONLY_FILES),
            Format::Avro => {
                Box::new(AvroDecoder::new(&self.values, self.columns, needed, &self.dialect.zone)?)
            }
            Format::Protobuf => Box::new(ProtobufDecoder::new(
                &self.values,
                self.columns,
                needed,
                &self.dialect.zone,
            )?),
            Format::Raw => Box::new(Raw::new(&self.values, self.columns)?),
            Format::Print => bail!("PrintSerDe can only write"),
        }))
    }

    /// Writes records as UTF-8.
    pub fn printer(&self) -> Result<Box<dyn Encoder>> {
        let updates = RowKind::ends(self.columns);
        Ok(match self.changes {
            Some(_) if self.format == Format::Avro => {
                Box::new(DebeziumAvroEncoder::new(&self.values, self.columns, &self.dialect.zone)?)
            }
            Some(envelope) => {
                Box::new(ChangeEncoder { envelope, rows: self.field_printer()?, updates })
            }
            None if updates && self.format != Format::Print => {
                Box::new(Marked::new(self.field_printer()?))
            }
            None => self.row_printer()?,
        })
    }

    /// The columns as they are written: a row's kind is in its envelope, or else comes first.
    pub fn fields(&self) -> Vec<Column> {
        match self.columns.split_last().filter(|_| RowKind::ends(self.columns)) {
            Some((_, rest)) if self.changes.is_some() => rest.into(),
            Some((_, rest)) => Marked::columns(rest),
            None => self.columns.into(),
        }
    }

    pub fn field_printer(&self) -> Result<Box<dyn Encoder>> {
        Codec { columns: &self.fields(), dialect: self.dialect.clone(), ..*self }.row_printer()
    }

    fn row_printer(&self) -> Result<Box<dyn Encoder>> {
        let (dialect, keyed) = (self.dialect.clone(), self.format == Format::KeyValue);
        Ok(match self.format {
            Format::Simple | Format::Csv | Format::KeyValue => {
                let mut encoder =
                    DelimitedEncoder::new(self.syntax(), dialect, self.columns, keyed);
                encoder.allows_separator =
                    self.format == Format::Simple && self.values.flag(catalog::ALLOW_SEPARATOR);
                encoder.escapes_formulas =
                    self.format == Format::Csv && self.values.flag("escapeFormulas");
                Box::new(encoder)
            }
            Format::Json => Box::new(JsonEncoder::new(dialect, self.columns)),
            Format::Binary => Box::new(self.binary()?),
            Format::Regex => bail!("RegexSerDe can only read"),
            Format::Parquet => bail!(parquet::ONLY_FILES),
            Format::Avro => {
                Box::new(AvroEncoder::new(&self.values, self.columns, &self.dialect.zone)?)
            }
            Format::Protobuf => {
                Box::new(ProtobufEncoder::new(&self.values, self.columns, &self.dialect.zone)?)
            }
            Format::Raw => Box::new(Raw::new(&self.values, self.columns)?),
            Format::Print => Box::new(Printer {
                prefix: self.values.text("prefix").unwrap_or_default().into(),
                columns: self.columns.into(),
                zone: dialect.zone,
            }),
        })
    }

    pub fn container_writer(&self, compression: Option<&str>) -> Result<ContainerWriter> {
        ContainerWriter::new(&self.values, self.columns, &self.dialect.zone, compression)
    }

    pub fn decoder(&self, needed: &[Needed]) -> Result<Box<dyn Decoder>> {
        Ok(Box::new(self.messages(self.parser(needed)?)))
    }

    pub fn encoder(&self) -> Result<Box<dyn Encoder>> {
        Ok(Box::new(self.messages(self.printer()?)))
    }

    fn messages<T>(&self, inner: T) -> Messages<T> {
        Messages {
            inner,
            encoding: self.format.is_text().then_some(self.encoding),
            limit: self.limit,
            table_format: self.table_format(),
        }
    }
}

/// Applies `encoding` and `maxRecordSize` to records that come or go one by one.
struct Messages<T> {
    inner: T,
    encoding: Option<&'static Encoding>,
    limit: usize,
    table_format: Option<&'static str>,
}

impl Decoder for Messages<Parser> {
    fn decode(&mut self, record: &[u8], out: &mut dyn FnMut(&[Value])) -> Result<(), String> {
        if record.len() > self.limit {
            return Err(too_long(self.limit));
        }
        let Some(encoding) = self.encoding else { return self.inner.decoder().decode(record, out) };
        let text = charset::decode(record, encoding)?;
        // Many producers leave the line end on.
        let line = text
            .strip_suffix(b"\n")
            .map_or(&*text, |line| line.strip_suffix(b"\r").unwrap_or(line));
        self.inner
            .decoder()
            .decode(line, out)
            .map_err(|why| advising_options(why, self.table_format))
    }

    fn decode_message(
        &mut self,
        envelope: &dyn Envelope,
        record: &[u8],
        out: &mut dyn FnMut(&[Value]),
    ) -> Result<(), String> {
        match self.encoding.is_none() && record.len() <= self.limit {
            true => self.inner.decoder().decode_message(envelope, record, out),
            false => self.decode(record, out),
        }
    }

    fn decode_plain(&mut self, records: &[&[u8]], out: &mut dyn FnMut(Block)) -> usize {
        let fits = |record: &&&[u8]| record.len() <= self.limit && self.encoding == Some(UTF_8);
        let count = records.iter().take_while(fits).count();
        self.inner.decoder().decode_plain(&records[..count], out)
    }
}

impl Encoder for Messages<Box<dyn Encoder>> {
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        let written = self.inner.encode(row, out).and_then(|()| {
            if self.encoding.is_some() && out[start..].ends_with(b"\n") {
                return Err("the last value ends in a line end, which a reader would drop; use SERDE CsvSerDe or JsonSerDe".into());
            }
            charset::encode(out, start, self.encoding.unwrap_or(UTF_8))
        });
        written.inspect_err(|_| out.truncate(start))
    }
}

pub(super) fn too_long(limit: usize) -> String {
    let size = if limit.is_multiple_of(1 << 20) {
        format!("{} MiB", limit >> 20)
    } else {
        format!("{limit} bytes")
    };
    format!("the record is longer than {size}, which is the limit that `maxRecordSize` sets")
}
