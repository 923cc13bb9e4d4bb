//! What a state file holds: runs of entries, each of which was saved at one time, under one number.
//!
//! A run is the postcard of its number and its bytes. Those are entries, each the postcard of its
//! key group and its bytes, which are the postcard of its state's and its table's numbers and a
//! `state::Entry`.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use roaring::RoaringTreemap;
use serde::de::Error as _;
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::state::Ticket;
use crate::value::varint;

/// The numbers of the runs that count. It is stored in Roaring's portable format, as Base64.
#[derive(Clone, Debug, Default)]
pub struct Live(pub(super) RoaringTreemap);

impl Live {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl Serialize for Live {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut bytes = Vec::new();
        self.0.serialize_into(&mut bytes).map_err(S::Error::custom)?;
        serializer.serialize_str(&BASE64_STANDARD.encode(bytes))
    }
}

impl<'de> Deserialize<'de> for Live {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Live, D::Error> {
        let bytes = BASE64_STANDARD.decode(String::deserialize(deserializer)?);
        let bytes = bytes.map_err(D::Error::custom)?;
        RoaringTreemap::deserialize_from(&bytes[..]).map(Live).map_err(D::Error::custom)
    }
}

/// A run's number, from 1, with its size to within a factor of two. So a table that holds only the
/// ticket still tells, on releasing it, how much of a file has become waste.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub number: u64,
    pub weight: u64,
}

impl Receipt {
    pub fn new(number: u64, bytes: usize) -> Receipt {
        Receipt { number, weight: (bytes as u64).next_power_of_two() }
    }

    pub fn ticket(self) -> Option<Ticket> {
        Ticket::new(self.number << 6 | u64::from(self.weight.ilog2()))
    }

    pub fn of(ticket: Ticket) -> Receipt {
        Receipt { number: ticket.get() >> 6, weight: 1 << (ticket.get() & 63) }
    }
}

/// Appends a run to a file, or an entry to a run.
#[inline]
pub(super) fn append(to: &mut Vec<u8>, number: u64, bytes: &[u8]) {
    varint::put(number, to);
    varint::put(bytes.len() as u64, to);
    to.extend_from_slice(bytes);
}

/// Gives what `append` was given.
pub(super) fn split(mut rest: &[u8], mut each: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
    while !rest.is_empty() {
        let (number, bytes);
        ((number, bytes), rest) = postcard::take_from_bytes(rest).context("a length is wrong")?;
        each(number, bytes)?;
    }
    Ok(())
}

/// Gives each entry of a file's live runs, with its key group.
pub(super) fn read_entries(
    file: &[u8],
    live: &Live,
    each: &mut dyn FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    split(file, |number, run| match live.0.contains(number) {
        true => split(run, |group, entry| each(group as usize, entry)),
        false => Ok(()),
    })
}
