//! Lowers the giving of windows to rows.

use super::nodes::Placement;
use super::rows::processing_time;
use super::{Layout, Rows, Time, Wanted};
use crate::code;
use crate::descriptor::{AssignWindows, OperatorKind, SessionRows};
use crate::expr::Expr;
use crate::plan::bind::sql::Builder;
use crate::plan::bind::sql::tree::{Id, Op, Rel, Window, WindowKind, call, long};
use crate::syntax::ast::Dialect;
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

impl Builder<'_, '_> {
    /// Whether the column is processing time, rather than event time. `what` needs one or the other.
    pub(super) fn is_clock(
        &self,
        rows: &Rows,
        time: &Expr,
        what: &str,
        span: Span,
    ) -> Result<bool> {
        match rows.time(time) {
            Some(Time::Event) => Ok(false),
            Some(Time::Clock) => Ok(true),
            _ => {
                let message = format!(
                    "{what} goes by time, but `{}` is no time attribute",
                    self.describe(time)
                );
                let mut times: Vec<&Id> = rows
                    .times
                    .keys()
                    .filter(|it| self.ids.column(**it).ty == Type::Timestamp)
                    // Processing time outlasts a join, but is no remedy for a lost event time.
                    .filter(|it| rows.times.get(*it) == Some(&Time::Event))
                    .collect();
                times.sort();
                let help = match times.last() {
                    Some(id) => format!("`{}` is one", self.ids.column(**id).name),
                    None if self.planner.configuration.dialect == Dialect::Cql => "declare it as the stream's WATERMARK. A computed value is none; for processing time, OVER and MATCH_RECOGNIZE take ORDER BY proctime()".into(),
                    None => "declare WATERMARK FOR it, or a column AS PROCTIME(). A computed value is none, nor is one that has passed a regular join or a GROUP BY; a window gives window_time".into(),
                };
                Err(Diagnostic::error(code::WINDOW, span, message).help(help))
            }
        }
    }

    /// Refuses rows that update, which `what` cannot take.
    pub(super) fn check_grows(&self, rows: &Rows, what: &str, span: Span) -> Result<()> {
        let Some((cause, _)) = rows.cause.as_ref().filter(|_| rows.updates()) else {
            return Ok(());
        };
        let message =
            format!("{what} takes rows that only grow, but these update, because of {cause}");
        let help =
            "windows, interval joins and joins FOR SYSTEM_TIME AS OF give rows that only grow";
        Err(unsupported(span, message).help(help))
    }

    pub(super) fn lower_window(&mut self, mut rel: Rel, wanted: &Wanted) -> Result<Rows> {
        let mut rows = self.lower_input(&mut rel, wanted)?;
        let Op::Window(window) = std::mem::take(&mut rel.op) else {
            unreachable!("it is a window")
        };
        self.assign_windows(&mut rows, &window, wanted, &rel)?;
        Ok(rows)
    }

    pub(super) fn assign_windows(
        &mut self,
        rows: &mut Rows,
        window: &Window,
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<()> {
        let time = self.ids.expr(window.time);
        let by_clock = self.is_clock(rows, &time, "a window", rel.span)?;
        let mut layout = Layout::of(rows, wanted, &self.ids);
        let event_time = (!by_clock).then(|| layout.place(&time));
        let (kind, placement) = match &window.kind {
            WindowKind::Tiled(tiling) => {
                if by_clock && rows.updates() {
                    self.check_grows(rows, "a window by processing time", rel.span)?;
                }
                self.lay_out(rows, &layout, rows.read_at.is_some(), rel)?;
                let placement = if by_clock && rows.in_source {
                    Placement::Own("window")
                } else {
                    Placement::Anywhere
                };
                rows.key = rows
                    .key
                    .take()
                    .map(|key| [key, vec![window.ids.start, window.ids.end]].concat());
                (
                    OperatorKind::AssignWindows(AssignWindows { tiling: *tiling, event_time }),
                    placement,
                )
            }
            WindowKind::Session { gap, key } => {
                self.check_grows(rows, "SESSION", rel.span)?;
                let key = layout.place_all(key, &self.ids);
                self.lay_out(rows, &layout, !by_clock && rows.read_at.is_some(), rel)?;
                let read_at = rows.read_at.take();
                rows.times.retain(|_, time| *time == Time::Clock);
                (
                    OperatorKind::SessionRows(SessionRows { gap: *gap, key, event_time, read_at }),
                    Placement::Own("session"),
                )
            }
        };
        let bounds = self.bounds(window);
        self.append(rows, kind, &bounds, placement, rel)?;
        self.show_bounds(rows, window, bounds, by_clock, wanted, rel)
    }

    /// Columns for what an operator appends: the start, the end and the last millisecond.
    pub(super) fn bounds(&mut self, window: &Window) -> [Id; 3] {
        let ids = window.ids;
        let mut own = |id: Id| match window.shows_clock {
            true => self.ids.add(Column::new(self.ids.column(id).name.clone(), Type::Timestamp)),
            false => id,
        };
        [own(ids.start), own(ids.end), ids.last]
    }

    /// Computes the columns that a script sees from the `bounds`.
    pub(super) fn show_bounds(
        &mut self,
        rows: &mut Rows,
        window: &Window,
        [start, _, last]: [Id; 3],
        by_clock: bool,
        wanted: &Wanted,
        rel: &Rel,
    ) -> Result<()> {
        let (ids, time) =
            (window.ids, |function, value| call(function, vec![value], Type::Timestamp));
        let last = time("totimestamp", rows.over(&self.ids.expr(last)));
        let mut values = vec![(ids.time, if by_clock { processing_time() } else { last.clone() })];
        if window.shows_clock {
            // A session that ends as the clocks go forward ends at the reading that they leave.
            let end =
                call("add_interval", vec![time("wall_clock", last), long(1)], Type::Timestamp);
            values.extend([
                (ids.start, time("wall_clock", rows.over(&self.ids.expr(start)))),
                (ids.end, end),
            ]);
        }
        match by_clock {
            true => rows.times.extend([(ids.last, Time::ClockWindow)]),
            false => rows.times.extend([ids.last, ids.time].map(|id| (id, Time::Event))),
        }
        self.define(rows, values, wanted, rel)
    }
}
