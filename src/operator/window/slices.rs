//! What each slice holds, as the windows that it lies in close one after another.

use std::collections::BTreeMap;

use super::{CLOSED, NO_TIME, WindowAssigner, usable_time};
use crate::descriptor::TIME_LIMIT;
use crate::value::Value;

pub struct Slices<T> {
    pub assigner: WindowAssigner,
    /// Slices of which no window has closed, by their first and last windows.
    pub waiting: BTreeMap<(i64, i64), T>,
    /// Slices of which some windows have closed, by their last and first windows. No row enters.
    pub current: BTreeMap<(i64, i64), T>,
    /// No window before this will close.
    next: i64,
}

impl<T> Slices<T> {
    pub fn new(assigner: WindowAssigner) -> Slices<T> {
        Slices { assigner, waiting: BTreeMap::new(), current: BTreeMap::new(), next: i64::MIN }
    }

    /// Starts to close the next window that holds anything, if it ends by `time`. Empty windows are
    /// stepped over, so a long silence costs nothing.
    pub fn next_due(&mut self, time: i64) -> Option<i64> {
        let window = match self.waiting.first_key_value() {
            _ if !self.current.is_empty() => self.next,
            Some(((first, _), _)) => self.next.max(*first),
            None => return None,
        };
        (self.assigner.end(window) <= time).then(|| {
            self.next = window.saturating_add(1);
            window
        })
    }

    /// Takes out one more waiting slice whose first window this is, with its first and last.
    pub fn take_waiting(&mut self, window: i64) -> Option<((i64, i64), T)> {
        Some(self.waiting.first_entry().filter(|entry| entry.key().0 <= window)?.remove_entry())
    }

    /// Makes current one more slice whose first window this is, and gives it with its last window.
    pub fn admit(&mut self, window: i64) -> Option<(i64, &mut T)> {
        let ((first, last), slice) = self.take_waiting(window)?;
        Some((last, self.current.entry((last, first)).or_insert(slice)))
    }

    /// Takes out one more slice whose last window this is.
    pub fn retire(&mut self, window: i64) -> Option<T> {
        Some(self.current.first_entry().filter(|entry| entry.key().0 <= window)?.remove())
    }

    /// No window before this is still to close.
    pub fn first_open(&self) -> i64 {
        self.next
    }

    /// Lets a window close again, for rows that have come back after others of it had left. If that
    /// goes back, it gives up the current slices, whose rows must be added anew.
    pub fn go_back_to(&mut self, window: i64) -> impl Iterator<Item = T> + use<T> {
        let goes_back = window < self.next;
        self.next = self.next.min(window);
        goes_back
            .then(|| std::mem::take(&mut self.current))
            .into_iter()
            .flat_map(BTreeMap::into_values)
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty() && self.current.is_empty()
    }

    /// Each slice, with the first and last of its windows that are still to close. It can be
    /// restored as one that waits for those.
    pub fn open(&self) -> impl Iterator<Item = ((i64, i64), &T)> {
        let current = self.current.iter().map(|((last, _), slice)| ((self.next, *last), slice));
        current.chain(self.waiting.iter().map(|(windows, slice)| (*windows, slice)))
    }

    /// The first and last windows of a row with this event time, unless it lies between windows.
    /// The error says why it is to be rejected. A row with a `read_at` may be late, and has those
    /// of its windows that were open then, and still are.
    #[inline]
    pub fn assign(
        &mut self,
        time: &Value,
        watermark: i64,
        read_at: Option<i64>,
    ) -> Result<Option<(i64, i64)>, &'static str> {
        let slice = *self.assigner.slice(usable_time(time).ok_or(NO_TIME)?);
        let passed = read_at.map_or(watermark, |read_at| read_at.max(watermark));
        if slice.is_gap() {
            Ok(None)
        } else if slice.closes > passed {
            Ok(Some((slice.first, slice.last)))
        } else {
            let first = read_at.and_then(|_| self.assigner.first_open(&slice, passed));
            Ok(Some((first.ok_or(CLOSED)?, slice.last)))
        }
    }

    /// The windows of a restored row, whose tag is the first of them that had not closed.
    pub fn reassign(&mut self, time: i64, tag: i64) -> (i64, i64) {
        (tag, self.assigner.slice(time.clamp(-TIME_LIMIT, TIME_LIMIT)).last)
    }
}
