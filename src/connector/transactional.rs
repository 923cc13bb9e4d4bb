//! What a target must do for its rows to be staged in the checkpoint store, and published later.

use anyhow::Result;

use super::Reject;
use crate::code;
use crate::descriptor::{AT_LEAST_ONCE, DELIVERY, EXACTLY_ONCE};
use crate::properties::{Kind, Property, Review};
use crate::value::{Row, Value};

pub(super) const DELIVERY_PROPERTY: Property =
    Property::new(DELIVERY, Kind::Choice(&[AT_LEAST_ONCE, EXACTLY_ONCE]));

/// A *writer* numbers its records from 0, and the target keeps its *marker*: the number of the first
/// that is still to be written. Several processes may act as one writer at once.
///
/// Each method waits through an outage. An error fails the task.
pub trait Transactional {
    /// Appends a row's record, which checkpoints store. The inner error rejects the row.
    fn encode(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<Result<(), String>>;

    /// Becomes this writer. What another process has begun as that writer cannot take effect
    /// afterwards, or else it makes this one's next `commit` fail.
    fn fence(&mut self, writer: &str) -> Result<()>;

    /// None if the target has none, or has forgotten it.
    fn marker(&mut self) -> Result<Option<u64>>;

    /// Writes one or more of the leading records, and moves the marker past them, all or nothing.
    /// `first` is the number of the first. Gives none unless that is known to have happened.
    fn commit(&mut self, first: u64, records: &[&[u8]]) -> Result<Option<Settled>>;
}

/// So many records are written, but for those among them that were refused for good.
pub struct Settled {
    pub count: usize,
    pub rejects: Vec<Reject>,
}

/// The record of a target that takes typed values.
pub(super) fn encode_row(row: &[Value], out: &mut Vec<u8>) -> Result<()> {
    *out = postcard::to_extend(row, std::mem::take(out))?;
    Ok(())
}

pub(super) fn decode_row(record: &[u8]) -> Result<Row> {
    Ok(postcard::from_bytes(record)?)
}

/// Gives whether an output is to write exactly once. `own` is the property that only then counts.
pub(super) fn check_delivery(review: &mut Review, own: &str) -> bool {
    let is_once = review.values().choice(DELIVERY) == Some(EXACTLY_ONCE);
    if review.values().is_deferred(DELIVERY) {
        review.error(code::PROPERTY_TYPE, DELIVERY, format!("`{DELIVERY}` must be written out"));
    } else if !is_once && review.values().is_set(own) {
        review.warn(own, format!("`{own}` has no effect unless rows are written exactly once"));
    }
    is_once
}
