//! A fetched record, and how a batch encodes its parts.

use crate::value::varint;

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub offset: i64,
    pub key: Option<&'a [u8]>,
    /// None for a tombstone.
    pub value: Option<&'a [u8]>,
    pub(super) millis: i64,
    pub(super) clock: Clock,
    pub(super) leader_epoch: i32,
    pub(super) headers: Headers<'a>,
}

/// Whose time a record has.
#[derive(Clone, Copy)]
pub enum Clock {
    Producer,
    Broker,
    Nobody,
}

/// They are taken apart only for a stream that reads them.
#[derive(Clone, Copy)]
pub enum Headers<'a> {
    Encoded(&'a [u8]),
    Listed(&'a dyn HeaderList),
}

pub trait HeaderList {
    fn get(&self, index: usize) -> Option<Header<'_>>;
}

/// A name, and a value that may be null.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

impl<'a> Record<'a> {
    pub fn timestamp(self) -> Option<i64> {
        (self.millis != -1).then_some(self.millis)
    }

    /// As Java's client names it.
    pub fn timestamp_type(self) -> &'static str {
        match self.clock {
            Clock::Producer => "CreateTime",
            Clock::Broker => "LogAppendTime",
            Clock::Nobody => "NoTimestampType",
        }
    }

    pub fn leader_epoch(self) -> Option<i32> {
        (self.leader_epoch >= 0).then_some(self.leader_epoch)
    }

    pub fn headers(self) -> impl Iterator<Item = Header<'a>> {
        let mut headers = self.headers;
        if let Headers::Encoded(rest) = &mut headers {
            // They fill the rest of the record, so their count is not needed.
            take_number(rest);
        }
        (0..).map_while(move |index| match &mut headers {
            Headers::Encoded(rest) => Some((take_bytes(rest)??, take_bytes(rest)?)),
            Headers::Listed(list) => list.get(index),
        })
    }

    /// The last header of that name.
    pub fn header(self, name: &str) -> Option<&'a [u8]> {
        self.headers().filter(|(own, _)| *own == name.as_bytes()).last()?.1
    }
}

#[inline]
pub fn take_number(rest: &mut &[u8]) -> Option<i64> {
    varint::take(rest).ok()?.map(varint::unzigzag)
}

/// Takes bytes that follow their length. With a negative one, they are null.
#[inline]
pub fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match usize::try_from(take_number(rest)?) {
        Ok(length) => rest.split_off(..length).map(Some),
        Err(_) => Some(None),
    }
}
