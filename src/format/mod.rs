//! SerDes: bytes to rows and back.

pub mod avro;
mod binary;
mod catalog;
pub mod changes;
mod charset;
mod codec;
mod delimited;
mod dialect;
mod field;
mod file_reader;
pub mod fit;
mod hints;
pub mod infer;
mod input;
mod json;
mod key_value;
mod misfit;
mod names;
mod naming;
pub mod overflow;
pub mod parquet;
mod pattern;
mod plausible;
mod print;
mod protobuf;
mod random_access;
mod raw;
pub mod registry;
mod scales;
mod stream;
mod style;
#[cfg(test)]
pub(crate) mod tests;
mod unfilled;
mod whole_file;

use anyhow::Result;

use crate::properties::Configured;
pub use crate::value::position_by_name;
use crate::value::{Block, Column, Needed, Value, Zone};

pub use catalog::{COMMON, SerDe, configure, definitions, for_display, shown, writes_any_type};
pub use changes::are_upserts;
pub use codec::NOT_A_STREAM;
use codec::{Codec, Parser, too_long};
pub use dialect::Dialect;
pub use file_reader::{FileOpener, FileReader, Record, Stop, file_opener};
pub use input::{EventTime, Input};
pub use naming::{Naming, naming, unset_value};
pub use print::write_as_java;
pub use random_access::{RandomAccess, inaccessible, is_damage};
pub use stream::{Cursor, Reader, Receiver, Unclosed, Unended, Writer};
pub use whole_file::{FileFormat, file_format};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Direction {
    Input,
    Output,
}

/// Reads records.
pub trait Decoder {
    /// Gives `out` the rows of one whole record: usually one. The error is the reason to reject
    /// the record, and then `out` was not called.
    fn decode(&mut self, record: &[u8], out: &mut dyn FnMut(&[Value])) -> Result<(), String>;

    /// As `decode`, for the key or value of a Kafka message.
    fn decode_message(
        &mut self,
        _envelope: &dyn Envelope,
        record: &[u8],
        out: &mut dyn FnMut(&[Value]),
    ) -> Result<(), String> {
        self.decode(record, out)
    }

    /// Gives `out` a row for each of the first records, for as long as a fast way can read them,
    /// and says how many that was. `decode_message` would give the same rows.
    fn decode_plain(&mut self, _records: &[&[u8]], _out: &mut dyn FnMut(Block)) -> usize {
        0
    }
}

/// Which part of a Kafka message a record is.
#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    Key,
    Value,
}

/// What a message has beside the record, which may say what its schema is.
pub trait Envelope {
    fn side(&self) -> Side;

    fn topic(&self) -> &str;

    fn header(&self, name: &str) -> Option<&[u8]>;
}

/// Writes records.
pub trait Encoder {
    /// Appends one record, with no line end. The error says which value the format cannot hold.
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String>;
}

/// Columns that are not `needed` may be left NULL, but bad values in them still reject a record.
pub fn decoder(
    serde: &Configured,
    columns: &[Column],
    needed: &[Needed],
    zone: &Zone,
) -> Result<Box<dyn Decoder>> {
    Codec::open(serde, columns, zone)?.decoder(needed)
}

pub fn encoder(serde: &Configured, columns: &[Column], zone: &Zone) -> Result<Box<dyn Encoder>> {
    Codec::open(serde, columns, zone)?.encoder()
}
