//! What the decoders of one source task share: its time, and the warnings that it gives once.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::rc::Rc;

use super::unfilled::Census;

thread_local! {
    static CURRENT: RefCell<Option<Rc<Input>>> = const { RefCell::new(None) };
}

/// A stream's WATERMARK.
pub struct EventTime {
    pub column: String,
    pub delay: i64,
}

/// A source makes a decoder for each file or connection, and this outlives them.
#[derive(Default)]
pub struct Input {
    pub(super) event_time: Option<EventTime>,
    pub(super) clock: Cell<Option<i64>>,
    /// That of the partition which is being read.
    pub(super) watermark: Cell<Option<i64>>,
    /// Some decoder reads event times that the clocks may repeat.
    pub(super) needs_watermark: Cell<bool>,
    pub(super) census: RefCell<Census>,
    /// The subjects, such as columns, that have had their warning.
    warned: RefCell<HashSet<String>>,
    warnings: RefCell<Vec<String>>,
}

impl Input {
    /// Starts the input of all decoders that this thread makes from here on. A source makes them
    /// on the thread that reads it, which reads no other.
    pub fn start(event_time: Option<EventTime>) -> Rc<Input> {
        let input = Rc::new(Input { event_time, ..Input::default() });
        CURRENT.set(Some(input.clone()));
        input
    }

    pub fn current() -> Rc<Input> {
        CURRENT.with_borrow(Option::clone).unwrap_or_default()
    }

    /// Runs `work` with an input of its own, so that the decoders which it makes leave no trace.
    pub fn aside<T>(work: impl FnOnce() -> T) -> T {
        let scratch = Input { clock: Input::current().clock.clone(), ..Input::default() };
        Rc::new(scratch).run(work)
    }

    /// Runs `work` with this as the current input.
    pub fn run<T>(self: &Rc<Input>, work: impl FnOnce() -> T) -> T {
        let current = CURRENT.replace(Some(self.clone()));
        let result = work();
        CURRENT.set(current);
        result
    }

    /// Something else fills this column, so that it is no fault if no record has its key.
    pub fn expect_no_key(&self, column: &str) {
        self.census.borrow_mut().settle(column);
        self.warned.borrow_mut().insert(lack_of(column));
    }

    /// Warns that a schema has nothing for this column or field, unless that is expected.
    pub(super) fn warn_of_lack(&self, name: &str, message: impl FnOnce() -> String) {
        self.warn_once(&lack_of(name), message);
    }

    pub fn set_clock(&self, clock: i64) {
        self.clock.set(Some(clock));
    }

    /// Whether a record's times depend on those of the records before it.
    pub fn needs_watermark(&self) -> bool {
        self.needs_watermark.get()
    }

    /// To be called before each record, with a way to its partition's watermark.
    #[inline]
    pub fn before_record(&self, watermark: impl FnOnce() -> Option<i64>) {
        if self.needs_watermark.get() {
            self.watermark.set(watermark());
        }
    }

    pub fn warn_once(&self, subject: &str, message: impl FnOnce() -> String) {
        if !self.warned.borrow().contains(subject) {
            self.warned.borrow_mut().insert(subject.into());
            self.warnings.borrow_mut().push(message());
        }
    }

    #[inline]
    pub(super) fn has_warning(&self) -> bool {
        !self.warnings.borrow().is_empty()
    }

    /// A warning about the last record, for a caller that can name its place.
    #[inline]
    pub(super) fn take_warning(&self) -> Option<String> {
        self.warnings.borrow_mut().pop()
    }

    /// The warnings that are due. Some wait for the clock, or for the end.
    pub fn warnings(&self, ended: bool) -> Vec<String> {
        let mut warnings = self.warnings.take();
        warnings.extend(self.census.borrow_mut().review(self.clock.get().unwrap_or(0), ended));
        warnings
    }
}

/// A subject apart from the column's own, which may have another warning.
fn lack_of(name: &str) -> String {
    format!("the lack of `{name}`")
}
