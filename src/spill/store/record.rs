//! How a unit is written: its name, when it is due, and its body.

use std::io;

use crate::value::varint;

/// The two kinds of time at which a unit may be wanted.
#[derive(Clone, Copy)]
pub enum Agenda {
    Work,
    Expiry,
}

/// For each [`Agenda`].
pub type Dues = [Option<i64>; 2];

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub name: &'a [u8],
    pub dues: Dues,
    pub body: &'a [u8],
}

pub fn damaged() -> io::Error {
    io::Error::other("what was read back is not what was written")
}

#[inline]
pub fn read_number(bytes: &mut &[u8]) -> io::Result<u64> {
    varint::take(bytes).ok().flatten().ok_or_else(damaged)
}

#[inline]
fn read_bytes<'a>(bytes: &mut &'a [u8], count: u64) -> io::Result<&'a [u8]> {
    bytes.split_off(..count as usize).ok_or_else(damaged)
}

impl<'a> Record<'a> {
    #[inline]
    pub fn write(&self, out: &mut Vec<u8>) {
        let [work, expiry] = self.dues.map(|due| u64::from(due.is_some()));
        varint::put((self.name.len() as u64) << 2 | work << 1 | expiry, out);
        out.extend_from_slice(self.name);
        self.dues.iter().flatten().for_each(|due| out.extend_from_slice(&due.to_le_bytes()));
        varint::put(self.body.len() as u64, out);
        out.extend_from_slice(self.body);
    }

    /// Takes one off the start of `bytes`.
    #[inline(always)]
    pub fn read(bytes: &mut &'a [u8]) -> io::Result<Record<'a>> {
        let head = read_number(bytes)?;
        let (name, mut dues) = (read_bytes(bytes, head >> 2)?, [None; 2]);
        for (due, bit) in dues.iter_mut().zip([2, 1]) {
            if head & bit != 0 {
                let (time, rest) = bytes.split_first_chunk().ok_or_else(damaged)?;
                (*due, *bytes) = (Some(i64::from_le_bytes(*time)), rest);
            }
        }
        let length = read_number(bytes)?;
        Ok(Record { name, dues, body: read_bytes(bytes, length)? })
    }
}

/// A number that sorts as the name does, but for more ties.
#[inline]
pub fn prefix(name: &[u8]) -> u64 {
    match name.first_chunk() {
        Some(start) => u64::from_be_bytes(*start),
        None => name.iter().zip(1..).fold(0, |all, (it, at)| all | u64::from(*it) << (64 - 8 * at)),
    }
}

/// Records in any order, which are to be sorted by name.
#[derive(Default)]
pub struct Batch {
    bytes: Vec<u8>,
    /// The prefix of each name, and where its record starts.
    order: Vec<(u64, usize)>,
}

impl Batch {
    #[inline]
    pub fn push(&mut self, record: Record) {
        self.order.push((prefix(record.name), self.bytes.len()));
        record.write(&mut self.bytes);
    }

    pub fn bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Those of one name keep their order.
    pub fn sorted(&mut self) -> impl Iterator<Item = io::Result<Record<'_>>> {
        let Batch { bytes, order } = self;
        let bytes = &**bytes;
        let at = move |start: usize| Record::read(&mut &bytes[start..]);
        order.sort_unstable_by_key(|(prefix, _)| *prefix);
        for tied in order.chunk_by_mut(|a, b| a.0 == b.0).filter(|tied| tied.len() > 1) {
            tied.sort_unstable_by_key(|(_, start)| (at(*start).map(|it| it.name).ok(), *start));
        }
        order.iter().map(move |(_, start)| at(*start))
    }
}
