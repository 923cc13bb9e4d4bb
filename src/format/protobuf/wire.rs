//! Protobuf's binary encoding: numbered fields, each stored in one of five ways.

use prost_reflect::Kind;

use crate::value::varint;

pub const MAX_DEPTH: usize = 100;

const CUT_SHORT: &str = "the message is cut short, or is of another type";

/// A field's value as it is stored.
#[derive(Clone, Copy, PartialEq)]
pub enum Stored<'a> {
    Varint(u64),
    Fixed64(u64),
    Bytes(&'a [u8]),
    Group(&'a [u8]),
    Fixed32(u32),
}

/// The low bits of a tag.
pub const VARINT: u8 = 0;
pub const FIXED64: u8 = 1;
pub const BYTES: u8 = 2;
pub const GROUP: u8 = 3;
pub const GROUP_END: u8 = 4;
pub const FIXED32: u8 = 5;

pub fn wire_type(kind: &Kind) -> u8 {
    match kind {
        Kind::Double | Kind::Fixed64 | Kind::Sfixed64 => FIXED64,
        Kind::Float | Kind::Fixed32 | Kind::Sfixed32 => FIXED32,
        Kind::String | Kind::Bytes | Kind::Message(_) => BYTES,
        _ => VARINT,
    }
}

impl<'a> Stored<'a> {
    /// What a field that is left out stands for.
    pub fn zero(wire_type: u8) -> Stored<'a> {
        match wire_type {
            VARINT => Stored::Varint(0),
            FIXED64 => Stored::Fixed64(0),
            FIXED32 => Stored::Fixed32(0),
            _ => Stored::Bytes(&[]),
        }
    }

    /// The reason for a value that is not stored as `expected` is.
    pub fn mismatch(self, expected: &str) -> String {
        let found = match self {
            Stored::Varint(_) => "a varint",
            Stored::Fixed64(_) => "64 fixed bits",
            Stored::Bytes(_) => "a string, bytes or a message",
            Stored::Group(_) => "a group",
            Stored::Fixed32(_) => "32 fixed bits",
        };
        format!("the schema has {expected}, but the record has {found}")
    }

    pub fn message(self) -> Result<&'a [u8], String> {
        match self {
            Stored::Bytes(bytes) | Stored::Group(bytes) => Ok(bytes),
            _ => Err(self.mismatch("a message")),
        }
    }

    pub fn text(self) -> Result<&'a str, String> {
        let Stored::Bytes(bytes) = self else { return Err(self.mismatch("string")) };
        simdutf8::basic::from_utf8(bytes).map_err(|_| "its bytes are not UTF-8".into())
    }
}

/// What is left of a message, or of a packed list.
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    pub fn varint(&mut self) -> Result<u64, String> {
        Ok(varint::take(&mut self.0)?.ok_or(CUT_SHORT)?)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N], String> {
        let (first, rest) = self.0.split_first_chunk().ok_or(CUT_SHORT)?;
        self.0 = rest;
        Ok(*first)
    }

    fn tag(&mut self) -> Result<(u32, u8), String> {
        match u32::try_from(self.varint()?) {
            Ok(tag @ 8..) => Ok((tag >> 3, tag as u8 & 7)),
            _ => Err("a field's number is not valid".into()),
        }
    }

    /// A value that is no group, without a tag.
    pub fn value(&mut self, wire_type: u8) -> Result<Stored<'a>, String> {
        Ok(match wire_type {
            VARINT => Stored::Varint(self.varint()?),
            FIXED64 => Stored::Fixed64(u64::from_le_bytes(self.array()?)),
            FIXED32 => Stored::Fixed32(u32::from_le_bytes(self.array()?)),
            BYTES => {
                let length = self.varint()?.try_into().map_err(|_| CUT_SHORT)?;
                Stored::Bytes(self.0.split_off(..length).ok_or(CUT_SHORT)?)
            }
            _ => return Err(format!("no field starts with the wire type {wire_type}")),
        })
    }

    fn group(&mut self, number: u32, depth: usize) -> Result<Stored<'a>, String> {
        if depth >= MAX_DEPTH {
            return Err(too_deep());
        }
        let all = self.0;
        loop {
            let length = all.len() - self.0.len();
            match self.tag()? {
                (end, GROUP_END) if end == number => return Ok(Stored::Group(&all[..length])),
                (inner, GROUP) => self.group(inner, depth + 1)?,
                (_, wire_type) => self.value(wire_type)?,
            };
        }
    }

    /// The next field's number and value.
    pub fn field(&mut self) -> Result<Option<(u32, Stored<'a>)>, String> {
        if self.0.is_empty() {
            return Ok(None);
        }
        let (number, wire_type) = self.tag()?;
        let stored = if wire_type == GROUP { self.group(number, 0) } else { self.value(wire_type) };
        Ok(Some((number, stored.map_err(|why| format!("field {number}: {why}"))?)))
    }
}

/// The last values of the fields 1 and 2, which is all that a map's entry or a Timestamp has.
pub fn pair(message: &[u8]) -> Result<[Option<Stored<'_>>; 2], String> {
    let (mut fields, mut pair) = (Fields(message), [None; 2]);
    while let Some((number, stored)) = fields.field()? {
        if let Some(slot) = pair.get_mut(number as usize - 1) {
            *slot = Some(stored);
        }
    }
    Ok(pair)
}

pub fn too_deep() -> String {
    format!("values are nested over {MAX_DEPTH} deep")
}

pub fn put_tag(number: u32, wire_type: u8, out: &mut Vec<u8>) {
    varint::put(u64::from(number) << 3 | u64::from(wire_type), out);
}

pub fn put_bytes(number: u32, bytes: &[u8], out: &mut Vec<u8>) {
    put_tag(number, BYTES, out);
    varint::put(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

/// A field of all that `write` appends.
pub fn put_message<E>(
    number: u32,
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
) -> Result<(), E> {
    put_tag(number, BYTES, out);
    let start = out.len();
    write(out)?;
    varint::prefix_length(start, out);
    Ok(())
}
