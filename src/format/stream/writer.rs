//! From rows to a stream's bytes: byte order mark, header, and a line end after each record.

use std::io::{self, BufReader, Read};

use anyhow::{Error, Result};
use encoding_rs::{Encoding, UTF_16BE};

use super::Framing;
use crate::format::{Codec, Encoder, avro, charset};
use crate::properties::Configured;
use crate::value::{Column, Value, Zone, excerpt, varint};

pub struct Writer {
    encoder: Box<dyn Encoder>,
    framing: Framing,
    encoding: &'static Encoding,
    has_header: bool,
    /// Its records need not read back.
    is_for_people: bool,
    preamble: Vec<u8>,
    extension: &'static str,
}

impl Writer {
    pub fn new(serde: &Configured, columns: &[Column], zone: &Zone) -> Result<Writer> {
        anyhow::ensure!(!avro::is_avro(serde), avro::ONLY_FILES);
        let codec = Codec::open(serde, columns, zone)?;
        let mut writer = Writer {
            framing: codec.framing()?,
            encoder: codec.printer()?,
            encoding: codec.encoding,
            has_header: codec.header() == Some(true),
            is_for_people: codec.is_for_people(),
            preamble: Vec::new(),
            extension: codec.extension(),
        };
        let mut preamble = Vec::new();
        if charset::is_utf16(writer.encoding) {
            preamble.extend("\u{FEFF}".bytes());
            charset::encode(&mut preamble, 0, writer.encoding).map_err(Error::msg)?;
        }
        if writer.has_header {
            let names: Vec<_> =
                codec.fields().iter().map(|column| Value::from(column.name.as_str())).collect();
            let of_rows = std::mem::replace(&mut writer.encoder, codec.field_printer()?);
            writer
                .write(&names, &mut preamble)
                .map_err(|why| Error::msg(why).context("cannot write the header"))?;
            writer.encoder = of_rows;
        }
        Ok(Writer { preamble, ..writer })
    }

    /// What the name of a file in this format ends in, after its dot.
    pub fn extension(&self) -> &'static str {
        self.extension
    }

    /// Appends what comes before the first record.
    pub fn start(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.preamble);
    }

    /// Appends a record and its line end. After an error, `out` is as it was.
    #[inline(always)]
    pub fn write(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        let start = out.len();
        let written = self.encoder.encode(row, out).and_then(|()| self.end_record(start, out));
        written.inspect_err(|_| out.truncate(start))
    }

    #[inline]
    fn end_record(&self, start: usize, out: &mut Vec<u8>) -> Result<(), String> {
        match self.framing {
            Framing::Fixed(_) => return Ok(()),
            Framing::Frames => {
                varint::prefix_length(start, out);
                return Ok(());
            }
            // A reader would pass over a blank line.
            Framing::Quoted(ref syntax)
                if out.len() == start
                    || self.has_header && syntax.is_only_separators(&out[start..]) =>
            {
                out.splice(start..start, [syntax.quote; 2]);
            }
            Framing::Lines
                if !self.is_for_people
                    && memchr::memchr2(b'\n', b'\r', &out[start..]).is_some() =>
            {
                return Err(format!(
                    "{} holds a line end, and this SerDe has no quotes; use SERDE CsvSerDe or JsonSerDe",
                    excerpt(&out[start..])
                ));
            }
            _ => {}
        }
        out.push(b'\n');
        charset::encode(out, start, self.encoding)
    }

    /// How much of what such a writer left unfinished is whole records. It is 0 if none is.
    pub fn whole_length(&self, written: impl Read) -> io::Result<u64> {
        if matches!(self.framing, Framing::Frames) {
            return whole_messages(BufReader::new(written));
        }
        let width = if charset::is_utf16(self.encoding) { 2 } else { 1 };
        let (mut length, mut whole, mut unit, mut in_quotes) = (0, 0, 0u16, false);
        let mut is_escaped = false;
        for byte in BufReader::new(written).bytes() {
            (length, unit) = (length + 1, unit << 8 | u16::from(byte?));
            let code = match width {
                1 => unit & 0xFF,
                _ if length % 2 == 1 => continue,
                _ if self.encoding == UTF_16BE => unit,
                _ => unit.swap_bytes(),
            };
            match self.framing {
                Framing::Fixed(record) => whole = length - length % record as u64,
                _ if std::mem::take(&mut is_escaped) => {}
                Framing::Quoted(ref syntax)
                    if in_quotes && syntax.escape.map(u16::from) == Some(code) =>
                {
                    is_escaped = true
                }
                Framing::Quoted(ref syntax) if code == u16::from(syntax.quote) => {
                    in_quotes = !in_quotes
                }
                _ if code == u16::from(b'\n') && !in_quotes => whole = length,
                _ => {}
            }
        }
        Ok(if whole > self.preamble.len() as u64 { whole } else { 0 })
    }
}

/// The length of the messages that have all the bytes which their varints promise.
fn whole_messages(mut written: BufReader<impl Read>) -> io::Result<u64> {
    let (mut whole, mut prefix) = (0, Vec::new());
    while written.by_ref().take(1).read_to_end(&mut prefix)? > 0 {
        let Ok(length) = varint::take(&mut &prefix[..]) else { break };
        let Some(length) = length else { continue };
        if io::copy(&mut written.by_ref().take(length), &mut io::sink())? < length {
            break;
        }
        whole += prefix.len() as u64 + length;
        prefix.clear();
    }
    Ok(whole)
}
