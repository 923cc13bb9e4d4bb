//! Binds TUMBLE, HOP, CUMULATE and SESSION.

use super::expression::Clauses;
use super::tree::{Id, Op, Window, WindowIds, WindowKind};
use super::{Builder, Relation};
use crate::code;
use crate::descriptor::Tiling;
use crate::plan::bind::expr::Place;
use crate::plan::bind::window::MAX_SPANS_PER_ROW;
use crate::syntax::ast::{self, Dialect, ExprKind, Name, WindowFunction};
use crate::syntax::{Diagnostic, MAX_DURATION_DAYS, Result, Span};
use crate::value::{Column, Refinement, Type};

const USAGES: [(&str, &str); 4] = [
    ("tumble", "a size, and perhaps an offset"),
    ("hop", "a slide and a size, and perhaps an offset"),
    ("cumulate", "a step and a size, and perhaps an offset"),
    ("session", "a gap"),
];

fn refuse(span: Span, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(code::WINDOW, span, message)
}

impl Builder<'_, '_> {
    pub(super) fn window_function(&mut self, function: &WindowFunction) -> Result<Relation> {
        let (Relation { mut rel, mut fields }, span) =
            (self.rows(&function.rows)?, function.name.span);
        let visible = self.visible(&fields, None, None);
        let column = |name: &Name| Ok(visible.field(&name.text, name.span)?.id);
        let key = function.partition_by.iter().map(column).collect::<Result<Vec<_>>>()?;
        if let Some(name) =
            function.partition_by.first().filter(|_| function.name.key() != "session")
        {
            return Err(refuse(name.span, "only SESSION takes PARTITION BY").help("use GROUP BY"));
        }
        let window =
            self.window(&function.name, column(&function.time)?, key, &function.args, span)?;
        let added = self.fields(&window.ids.all()[..3], span);
        // A window over another's results takes the place of that one.
        fields.retain(|field| added.iter().all(|it| !it.name.eq_ignore_ascii_case(&field.name)));
        fields.extend(added);
        rel.wrap(Op::Window(window), &self.origin, function.time.span);
        Ok(Relation { rel, fields })
    }

    /// The window that a function of this name makes over the column `time`.
    pub(super) fn window(
        &mut self,
        function: &Name,
        time: Id,
        key: Vec<Id>,
        args: &[ast::Expr],
        span: Span,
    ) -> Result<Window> {
        let name = function.key();
        let Some((_, usage)) = USAGES.iter().find(|(known, _)| *known == name) else {
            let message = format!("there is no table function `{function}`");
            return Err(Diagnostic::error(code::UNKNOWN_FUNCTION, function.span, message)
                .help("there are TUMBLE, HOP, CUMULATE and SESSION"));
        };
        let of_time = self.ids.column(time).clone();
        if !matches!(of_time.ty, Type::Timestamp | Type::Long) {
            let message =
                format!("a window needs a time, but `{}` is a {}", of_time.name, of_time.ty);
            return Err(refuse(span, message).help("give it the column of the table's WATERMARK"));
        }
        let wall_clock = matches!(of_time.refinement, Some(Refinement::WallClock(_)));
        let lengths = args.iter().map(|arg| self.interval(arg)).collect::<Result<Vec<_>>>()?;
        let positive = if matches!(&*name, "hop" | "cumulate") { 2 } else { 1 };
        if let Some(at) = lengths.iter().take(positive).position(|length| *length <= 0) {
            return Err(refuse(args[at].span, "a window's duration must be more than zero"));
        }
        let is_sql = self.planner.configuration.dialect == Dialect::Sql;
        let tiled = |every, length, offset: &[i64]| {
            let (cumulates, offset) = (name == "cumulate", offset.first().copied().unwrap_or(0));
            WindowKind::Tiled(Tiling {
                length,
                every,
                offset,
                cumulates,
                wall_clock,
                gives_readings: is_sql,
            })
        };
        let kind = match (&*name, &lengths[..]) {
            ("session", &[gap]) => WindowKind::Session { gap, key },
            ("tumble", [length, offset @ ..]) if offset.len() < 2 => {
                tiled(*length, *length, offset)
            }
            ("cumulate", [every, length, ..]) if length % every != 0 => {
                return Err(refuse(args[1].span, "CUMULATE's size must be a multiple of its step"));
            }
            ("hop" | "cumulate", [every, length, offset @ ..]) if offset.len() < 2 => {
                if length / every > MAX_SPANS_PER_ROW {
                    let limit = format!("the limit of {MAX_SPANS_PER_ROW} windows");
                    return Err(refuse(span, format!("a row would lie in more than {limit}")));
                } else if every > length {
                    let message =
                        "this HOP's slide is longer than its size, so some rows are in no window";
                    let warning = Diagnostic::warning(args[0].span, message);
                    self.planner
                        .remarks
                        .push(warning.help("the slide comes first, and then the size"));
                }
                tiled(*every, *length, offset)
            }
            _ => {
                return Err(refuse(
                    span,
                    format!("after its time, {} takes {usage}", name.to_uppercase()),
                ));
            }
        };
        let mut add = |name: &str, ty, refinement: Option<Refinement>| {
            self.ids
                .add(Column { refinement: refinement.filter(|_| is_sql), ..Column::new(name, ty) })
        };
        let (shown, own) = (
            Refinement::WallClock(3),
            if wall_clock { Refinement::WallClock(3) } else { Refinement::Instant(3) },
        );
        let ids = WindowIds {
            start: add("window_start", Type::Timestamp, Some(shown)),
            end: add("window_end", Type::Timestamp, Some(shown)),
            time: add("window_time", Type::Timestamp, Some(own)),
            last: add("last millisecond", Type::Long, None),
        };
        self.ids.add_window(ids);
        let shows_clock = is_sql && !wall_clock && matches!(kind, WindowKind::Session { .. });
        Ok(Window { kind, time, ids, shows_clock })
    }

    /// The milliseconds of a constant interval.
    pub(super) fn interval(&mut self, written: &ast::Expr) -> Result<i64> {
        let millis = match &written.kind {
            ExprKind::Interval(duration) => Some(duration.millis),
            ExprKind::Months(_) => {
                let error =
                    refuse(written.span, "months and years vary in length, so they make no window");
                return Err(
                    error.help("GROUP BY DATE_FORMAT(time, 'yyyy-MM') gives totals by month")
                );
            }
            _ => {
                let value =
                    self.value(&mut Clauses::default(), written, Place::From("a window"))?;
                let constant = value.expr.constant(&self.planner.configuration.zone);
                let is_interval = value.column.refinement == Some(Refinement::Millis);
                constant.and_then(|it| it.as_long()).filter(|_| is_interval)
            }
        };
        let fits = |millis: &i64| millis.unsigned_abs() / 86_400_000 <= MAX_DURATION_DAYS as u64;
        millis.filter(fits).ok_or_else(|| {
            let message =
                format!("expected a constant interval of at most {MAX_DURATION_DAYS} days");
            refuse(written.span, message).help("as in INTERVAL '10' MINUTE")
        })
    }
}
