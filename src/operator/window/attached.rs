//! What is held for each window, where rows come with their windows.

use std::collections::BTreeMap;

use super::{CLOSED, NO_TIME, closing_time, usable_time};
use crate::operator::{Context, Due, Time, Waiting};
use crate::value::Value;

/// The time by which such a window has to end, to be closed. The results of a window that the clock
/// closes have the processing time of its end, so more of them can come until that is past.
#[inline]
pub fn passed(now: Time, by_clock: bool) -> i64 {
    if by_clock { now.processing_time.saturating_sub(1) } else { now.watermark }
}

pub struct AttachedWindows<T> {
    by_clock: bool,
    /// By their last milliseconds.
    pub open: BTreeMap<i64, T>,
}

impl<T> AttachedWindows<T> {
    pub fn new(by_clock: bool) -> AttachedWindows<T> {
        AttachedWindows { by_clock, open: BTreeMap::new() }
    }

    /// The last millisecond of a row's window. The error says why the row is to be rejected.
    #[inline]
    pub fn time_of(&self, window_time: &Value, now: Time) -> Result<i64, &'static str> {
        let time = usable_time(window_time).ok_or(NO_TIME)?;
        if time < passed(now, self.by_clock) { Err(CLOSED) } else { Ok(time) }
    }

    pub fn horizon(&self, now: Time) -> i64 {
        passed(now, self.by_clock)
    }

    /// When the window with this last millisecond is due.
    pub fn due(&self, time: i64) -> Due {
        Due::at(time.saturating_add(1), Waiting::of(!self.by_clock, false))
    }

    /// Takes out the next window that ends by `until`, with the processing time of its results.
    pub fn close_next(&mut self, until: i64, cx: &Context) -> Option<(T, i64)> {
        let (time, window) = self.open.first_entry().filter(|it| *it.key() < until)?.remove_entry();
        Some((window, closing_time(time.saturating_add(1), self.by_clock, cx)))
    }

    pub fn waiting(&self) -> Waiting {
        Waiting::of(!self.by_clock && !self.open.is_empty(), false)
    }
}
