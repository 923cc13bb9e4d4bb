//! Checks a window clause, and binds its expressions.

use super::expr::{Binder, Place};
use super::stream::Stream;
use crate::code;
use crate::descriptor::{Input, Window};
use crate::expr::Expr;
use crate::syntax::ast::{self, Duration, Extent};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::Type;

/// A row is part of this many results.
pub const MAX_SPANS_PER_ROW: i64 = 100_000;

const PLACE: Place = Place::From("a window");

fn refuse(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(code::WINDOW, span, message)
}

/// Gives an input the window that was written for it.
pub fn apply(
    input: &mut Input,
    written: &ast::Window,
    stream: &Stream,
    binder: &mut Binder,
) -> Result<()> {
    input.window = window(written, binder)?;
    input.partition_by = binder.bind_all(&written.partition_by, PLACE)?;
    input.exclude_now = written.exclude_now.is_some();

    use Window::*;
    let slides = matches!(
        input.window,
        Unbounded | RowsSlide { .. } | RangeSlide { .. } | TriggerSlide { .. } | Today { .. }
    );
    if let Some(span) = written.exclude_now.filter(|_| !slides) {
        return Err(refuse(span, "EXCLUDE NOW is only for a sliding window without SORT BY"));
    }
    match (&input.window, written.partition_by.first()) {
        (Hop { .. }, Some(key)) => Err(refuse(key.span, "TUMBLE and HOP take no PARTITION BY")
            .help("use GROUP BY, or LIMIT n BY for the first rows of each key")),
        (Hop { .. } | Session { .. }, _) => needs_event_time(stream, "this window", written.span),
        _ => Ok(()),
    }
}

pub fn needs_event_time(stream: &Stream, what: &str, span: Span) -> Result<()> {
    let Err(why) = &stream.time else { return Ok(()) };
    let help =
        "event time starts at an input's WATERMARK column [DELAY duration], after its columns";
    Err(refuse(span, format!("{what} goes by event time, but {why}")).help(help))
}

fn window(written: &ast::Window, binder: &mut Binder) -> Result<Window> {
    let ast::Window { extent, batch, sort_by, trigger_by, .. } = written;
    Ok(match (extent, batch, sort_by, trigger_by) {
        (_, true, Some(by), _) => {
            let message = "SORT BY cannot be used with BATCH";
            let error = Diagnostic::error(code::SORTED_BATCH, by.span, message);
            return Err(error.help("ORDER BY sorts the rows of each batch"));
        }
        (Extent::Rows(count), ..) if count.value == 0 => {
            return Err(refuse(count.span, "a window must hold at least one row"));
        }
        (Extent::Rows(count), false, None, None) => Window::RowsSlide { rows: count.value },
        (Extent::Rows(count), true, None, None) => Window::RowsBatch { rows: count.value },
        (Extent::Rows(count), false, Some(by), None) => {
            Window::RowsSorted { rows: count.value, by: binder.bind(by, PLACE)? }
        }
        (Extent::Range(t), false, None, None) => Window::RangeSlide { length: length(t)? },
        (Extent::Range(t), true, None, None) => Window::RangeBatch { length: length(t)? },
        (Extent::Range(t), false, Some(by), None) => {
            Window::RangeSorted { length: length(t)?, time: time(by, binder)? }
        }
        (Extent::Range(t), false, None, Some(by)) => {
            Window::TriggerSlide { length: length(t)?, time: time(by, binder)? }
        }
        (Extent::Range(t), true, None, Some(by)) => {
            Window::TriggerBatch { length: length(t)?, time: time(by, binder)? }
        }
        (Extent::Unbounded, false, None, None) => Window::Unbounded,
        (Extent::Today(by), false, None, None) => Window::Today { time: time(by, binder)? },
        (Extent::Hop(t, every), false, None, None) => {
            let (length, every) = (length(t)?, length(every)?);
            if length / every > MAX_SPANS_PER_ROW {
                let message =
                    format!("a row would lie in more than the limit of {MAX_SPANS_PER_ROW} spans");
                return Err(refuse(written.span, message));
            }
            Window::Hop { length, every }
        }
        (Extent::Session(gap), false, None, None) => {
            Window::Session { gap: length(gap)?, inclusive: false }
        }
        (Extent::First(t), false, None, None) => Window::First { length: length(t)? },
        (.., Some(by)) => {
            return Err(refuse(
                by.span,
                "TRIGGER BY is only for a `RANGE duration` window without SORT BY",
            ));
        }
        (_, _, Some(by), _) => {
            return Err(refuse(
                by.span,
                "SORT BY is only for a `ROWS n` or `RANGE duration` window",
            ));
        }
        _ => {
            return Err(refuse(
                written.span,
                "BATCH is only for a `ROWS n` or `RANGE duration` window",
            ));
        }
    })
}

fn length(duration: &Duration) -> Result<i64> {
    match duration.millis {
        0 => Err(refuse(duration.span, "a window's duration must be more than zero")),
        millis => Ok(millis),
    }
}

fn time(written: &ast::Expr, binder: &mut Binder) -> Result<Expr> {
    let time = binder.bind(written, PLACE)?;
    let ty = time.ty();
    if ty.is_number() || matches!(ty, Type::Date | Type::Timestamp) {
        return Ok(time);
    }
    let message = format!(
        "a window's time must be a number of milliseconds, a DATE or a TIMESTAMP, not {ty}"
    );
    let error = refuse(written.span, message);
    Err(if ty == Type::String {
        error.help("totimestamp(…) reads a time from text")
    } else {
        error
    })
}
