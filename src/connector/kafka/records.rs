//! Messages on their way to a topic.

use std::ops::Range;

use anyhow::{Context, Result};
use rdkafka::message::{Header, OwnedHeaders};

/// What librdkafka adds at most to a record when it compares that with its limit.
pub const RECORD_OVERHEAD: usize = 40;

#[derive(Clone, Copy, Default)]
pub struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub timestamp: Option<i64>,
    pub headers: Headers<'a>,
    /// Where it went before. In another partition it could follow a later record.
    pub partition: Option<i32>,
}

impl<'a> Record<'a> {
    pub fn size(&self) -> usize {
        RECORD_OVERHEAD
            + self.headers.0.len()
            + self.key.map_or(0, <[u8]>::len)
            + self.value.map_or(0, <[u8]>::len)
    }

    /// As checkpoints store it: the postcard of the key's and the value's lengths and the timestamp,
    /// and then the key, the value and the headers.
    pub fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        let lengths = [self.key, self.value].map(|part| part.map(<[u8]>::len));
        *out = postcard::to_extend(&(lengths, self.timestamp), std::mem::take(out))?;
        let parts = [self.key, self.value, Some(self.headers.0)];
        parts.into_iter().flatten().for_each(|part| out.extend_from_slice(part));
        Ok(())
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Record<'a>> {
        let ((lengths, timestamp), mut rest): (([Option<usize>; 2], _), _) =
            postcard::take_from_bytes(bytes)?;
        let [key, value] = lengths.map(|length| {
            length.map(|it| rest.split_off(..it).context("a record is cut short")).transpose()
        });
        Ok(Record { key: key?, value: value?, timestamp, headers: Headers(rest), partition: None })
    }
}

/// Keys, values and headers, one after another.
#[derive(Default)]
pub struct Records {
    bytes: Vec<u8>,
    spans: Vec<Spans>,
}

struct Spans {
    parts: [Option<Range<usize>>; 3],
    timestamp: Option<i64>,
}

impl Records {
    pub fn push(&mut self, record: Record) {
        let parts = [record.key, record.value, Some(record.headers.0)].map(|part| {
            let start = self.bytes.len();
            self.bytes.extend_from_slice(part?);
            Some(start..self.bytes.len())
        });
        self.spans.push(Spans { parts, timestamp: record.timestamp });
    }

    pub fn size(&self) -> usize {
        self.bytes.len() + self.spans.len() * RECORD_OVERHEAD
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        self.spans.iter().map(|Spans { parts, timestamp }| {
            let [key, value, headers] = parts.clone().map(|span| Some(&self.bytes[span?]));
            let headers = Headers(headers.unwrap_or_default());
            Record { key, value, timestamp: *timestamp, headers, partition: None }
        })
    }
}

/// Names and values in turn, each after its length in four bytes, which is no less than Kafka takes.
#[derive(Clone, Copy, Default)]
pub struct Headers<'a>(pub &'a [u8]);

impl<'a> Headers<'a> {
    pub fn put(name: &str, value: &[u8], out: &mut Vec<u8>) {
        for part in [name.as_bytes(), value] {
            out.extend((part.len() as u32).to_le_bytes());
            out.extend_from_slice(part);
        }
    }

    fn take(&mut self) -> Option<&'a [u8]> {
        let length = self.0.split_off(..4)?.try_into().ok()?;
        self.0.split_off(..u32::from_le_bytes(length) as usize)
    }

    pub fn for_client(mut self) -> Option<OwnedHeaders> {
        let mut all = None;
        while let Some((name, value)) = self.take().zip(self.take()) {
            let header = Header { key: &String::from_utf8_lossy(name), value: Some(value) };
            all = Some(all.unwrap_or_else(OwnedHeaders::new).insert(header));
        }
        all
    }
}
