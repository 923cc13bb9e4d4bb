//! Binds the calls that have an OVER.

use super::Builder;
use super::expression::{Clauses, Planned};
use super::select::{sort_keys, unique};
use super::tree::{Id, Op, Over, Rel, boxed, test, when};
use crate::code;
use crate::descriptor::{Frame, Numbering, Order, Previous, SortKey};
use crate::expr::Expr;
use crate::expr::aggregate::Aggregate;
use crate::plan::bind::call::{MAX_PREVIOUS, is_aggregate};
use crate::plan::bind::expr::{Binder, Place, Typed};
use crate::plan::bind::scope::Scope;
use crate::syntax::ast::{self, Call, FrameBound, OverWindow};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type};

pub(super) struct OverCall {
    partition_by: Vec<Typed>,
    order_by: Vec<SortKey>,
    function: Function,
    span: Span,
}

enum Function {
    Aggregates(Frame, Vec<(Id, Aggregate)>),
    Lag(Id, Previous),
    Rank(Id, Numbering),
}

impl OverCall {
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = (&mut Expr, Span)> {
        let own: Vec<&mut Expr> = match &mut self.function {
            Function::Aggregates(_, all) => {
                all.iter_mut().flat_map(|(_, it)| it.exprs_mut()).collect()
            }
            Function::Lag(_, lag) => vec![&mut lag.value],
            Function::Rank(..) => Vec::new(),
        };
        let (keys, span) = (self.partition_by.iter_mut().map(|key| &mut key.expr), self.span);
        keys.chain(self.order_by.iter_mut().map(|key| &mut key.value))
            .chain(own)
            .map(move |it| (it, span))
    }

    pub fn is_read_by(&self, expr: &Expr) -> bool {
        let gives = |id: Id| match &self.function {
            Function::Aggregates(_, all) => all.iter().any(|(own, _)| *own == id),
            Function::Lag(own, _) | Function::Rank(own, _) => *own == id,
        };
        expr.any(|it| it.as_column().is_some_and(gives))
    }

    /// Whether one operator can compute both.
    fn shares_window(&self, other: &OverCall, frame: Option<&Frame>) -> bool {
        let keys =
            |it: &OverCall| Vec::from_iter(it.partition_by.iter().map(|key| key.expr.clone()));
        let fits = match &other.function {
            Function::Aggregates(own, _) => frame.is_none_or(|frame| frame == own),
            Function::Lag(..) => true,
            Function::Rank(..) => false,
        };
        fits && self.order_by == other.order_by && keys(self) == keys(other)
    }
}

impl Builder<'_, '_> {
    pub(super) fn over_call(
        &mut self,
        clauses: &mut Clauses,
        call: &Call,
        window: &OverWindow,
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        if !place.reads_results() {
            return Err(place
                .refuse("OVER", span)
                .help("QUALIFY filters on it, as does an outer query"));
        }
        let (earlier, window) = (clauses.overs.len(), resolved(window, clauses.windows)?);
        let mut partition_by = Vec::new();
        for key in window.partition_by {
            partition_by.push(self.value(clauses, key, Place::Select)?);
        }
        let mut order_by = Vec::new();
        for key in window.order_by {
            order_by.extend(sort_keys(self.value(clauses, &key.value, Place::Select)?.expr, key));
        }
        let mut planned = Planned::new();
        for arg in call.args.iter().chain(&call.filter) {
            planned.insert(arg, self.value(clauses, arg, Place::Select)?);
        }
        let reads_over = |it: &Expr| clauses.overs.iter().any(|over| over.is_read_by(it));
        let parts = planned.values().chain(&partition_by).map(|it| &it.expr);
        if clauses.overs.len() > earlier
            || parts.chain(order_by.iter().map(|it| &it.value)).any(reads_over)
        {
            return Err(unsupported(span, "one OVER cannot be within another")
                .help("put the inner one in a subquery"));
        }
        let name = call.name.key();
        let numbering = match name.as_str() {
            "row_number" => Some(Numbering::RowNumber),
            "rank" => Some(Numbering::Rank),
            "dense_rank" => Some(Numbering::DenseRank),
            _ => None,
        };
        let (function, value) = if let Some(numbering) = numbering {
            if !call.args.is_empty() || call.star || order_by.is_empty() {
                let message =
                    format!("write {}() OVER ([PARTITION BY …] ORDER BY …)", name.to_uppercase());
                return Err(Diagnostic::error(code::ARGUMENTS, span, message));
            }
            let id = self.ids.add(Column::new(name, Type::Long));
            (Function::Rank(id, numbering), self.ids.typed(id))
        } else if name == "lag" {
            self.lag(call, &planned, span)?
        } else if is_aggregate(&name) {
            let (frame, mut aggregates) = (self.frame(window.frame)?, Vec::new());
            let bind = |binder: &mut Binder| binder.aggregate(call, Place::Select, span);
            let value =
                self.with_binder(&clauses.visible.scope, planned, &mut aggregates, span, bind)?;
            (Function::Aggregates(frame, aggregates), value)
        } else {
            let help = match name.as_str() {
                "lead" => "the next row has yet to come: use LAG from that row, or MATCH_RECOGNIZE",
                _ => "OVER follows an aggregate, LAG, ROW_NUMBER, RANK or DENSE_RANK",
            };
            return Err(unsupported(
                call.name.span,
                format!("`{}` cannot have an OVER", call.name),
            )
            .help(help));
        };
        clauses.overs.push(OverCall { partition_by, order_by, function, span });
        Ok(value)
    }

    fn lag(&mut self, call: &Call, args: &Planned, span: Span) -> Result<(Function, Typed)> {
        let usage = || {
            let message = format!(
                "LAG takes a value, a number of rows from 0 to {MAX_PREVIOUS}, and a default"
            );
            Diagnostic::error(code::ARGUMENTS, span, message)
                .help("as in LAG(price) or LAG(price, 2, 0)")
        };
        let ignores_nulls = call.words.iter().any(|(_, word)| word.key() == "ignore");
        if ignores_nulls {
            return Err(unsupported(span, "LAG cannot IGNORE NULLS")
                .help("LAST_VALUE ignores them: take the LAG of that in an outer query"));
        } else if !(1..=3).contains(&call.args.len())
            || call.star
            || call.distinct
            || call.filter.is_some()
        {
            return Err(usage());
        }
        let mut args = call.args.iter().map(|arg| args[&std::ptr::from_ref(arg)].clone());
        let (mut value, back, default) = (args.next().ok_or_else(usage)?, args.next(), args.next());
        let zone = &self.planner.configuration.zone;
        let back = back.map_or(Some(1), |it| {
            it.expr.constant(zone)?.as_integer().filter(|_| it.expr.ty().is_number())
        });
        let back = back.filter(|back| (0..=MAX_PREVIOUS.into()).contains(back)).ok_or_else(usage)?
            as usize;
        let Some(default) = default.filter(|it| it.expr.ty() != Type::Null) else {
            let id = self.ids.add(value.column.named("lag"));
            return Ok((
                Function::Lag(id, Previous { back, value: value.expr }),
                self.ids.typed(id),
            ));
        };
        let common =
            self.planner.binder(&Scope::default()).common_type(&value.column, &default.column);
        let column = common.ok_or_else(usage)?;
        let both = self
            .assign_all(vec![(value, span), (default, span)], &[column.clone(), column.clone()])?;
        value = both[0].clone();
        // In a ROW, an earlier NULL can be told from no earlier row.
        let row = boxed(value.expr);
        let id = self.ids.add(Column::new("lag", row.ty()));
        let is_first = test("is_null", vec![self.ids.expr(id)]);
        let expr = when(is_first, both[1].expr.clone(), self.ids.expr(id).field(0));
        Ok((Function::Lag(id, Previous { back, value: row }), Typed { expr, column }))
    }

    fn frame(&mut self, written: Option<&ast::Frame>) -> Result<Frame> {
        let Some(ast::Frame { span, is_range, start, end }) = written else {
            return Ok(Frame::Range(None));
        };
        let offset = match (start, end) {
            (FrameBound::Preceding(offset), FrameBound::CurrentRow) => offset.as_ref(),
            (FrameBound::CurrentRow, FrameBound::CurrentRow) if *is_range => {
                return Ok(Frame::Range(Some(0)));
            }
            (FrameBound::CurrentRow, FrameBound::CurrentRow) => return Ok(Frame::Rows(Some(0))),
            _ => {
                return Err(unsupported(
                    *span,
                    "a frame must end at the CURRENT ROW, and start before it",
                )
                .help("as in ROWS BETWEEN 9 PRECEDING AND CURRENT ROW"));
            }
        };
        let Some(offset) = offset else {
            return Ok(if *is_range { Frame::Range(None) } else { Frame::Rows(None) });
        };
        let amount = match is_range {
            true => Some(self.interval(offset)?),
            false => {
                let rows =
                    self.value(&mut Clauses::default(), offset, Place::From("a frame"))?.expr;
                let is_count = matches!(offset.kind, ast::ExprKind::Number(_));
                rows.constant(&self.planner.configuration.zone)
                    .filter(|_| is_count)
                    .and_then(|it| it.as_integer())
            }
        };
        match amount.filter(|amount| *amount >= 0) {
            Some(millis) if *is_range => Ok(Frame::Range(Some(millis))),
            Some(rows) => Ok(Frame::Rows(Some(rows as u64))),
            None => Err(unsupported(
                offset.span,
                "ROWS takes a whole number, and RANGE an interval; neither is negative",
            )),
        }
    }

    /// Adds a node for each window. Ranks come last, as they may keep only some rows.
    pub(super) fn add_overs(&mut self, rel: &mut Rel, mut calls: Vec<OverCall>) -> Result<()> {
        calls.sort_by_key(|it| match it.function {
            Function::Aggregates(..) => 0,
            Function::Lag(..) => 1,
            Function::Rank(..) => 2,
        });
        while !calls.is_empty() {
            let first = calls.remove(0);
            let key = unique(&self.keys_for(rel, first.partition_by.clone(), first.span));
            let (order_by, span) = (first.order_by.clone(), first.span);
            let op = match &first.function {
                &Function::Rank(id, numbering) => {
                    let order = Order {
                        by: order_by,
                        first: 1,
                        last: u64::MAX,
                        numbering,
                        newest_first: false,
                    };
                    Op::Rank { id, key, order }
                }
                function => {
                    let frame = if let Function::Aggregates(frame, _) = function {
                        Some(*frame)
                    } else {
                        None
                    };
                    let alike: Vec<_> = calls
                        .extract_if(.., |it| first.shares_window(it, frame.as_ref()))
                        .collect();
                    let frame = frame.unwrap_or(Frame::Rows(Some(0)));
                    let mut over =
                        Over { key, order_by, frame, aggregates: Vec::new(), lags: Vec::new() };
                    for call in std::iter::once(first).chain(alike) {
                        match call.function {
                            Function::Aggregates(_, all) => over.aggregates.extend(all),
                            Function::Lag(id, lag) => over.lags.push((id, lag)),
                            Function::Rank(..) => {}
                        }
                    }
                    Op::Over(over)
                }
            };
            rel.wrap(op, &self.origin, span);
            self.check_size(rel)?;
        }
        Ok(())
    }
}

/// An OVER, with what the windows that it names add to it.
struct Resolved<'w> {
    partition_by: &'w [ast::Expr],
    order_by: &'w [ast::SortKey],
    frame: Option<&'w ast::Frame>,
}

fn resolved<'w>(
    window: &'w OverWindow,
    mut named: &'w [(ast::Name, OverWindow)],
) -> Result<Resolved<'w>> {
    let (mut window, mut all) =
        (window, Resolved { partition_by: &[], order_by: &[], frame: None });
    loop {
        if all.partition_by.is_empty() {
            all.partition_by = &window.partition_by;
        }
        if all.order_by.is_empty() {
            all.order_by = &window.order_by;
        }
        all.frame = all.frame.or(window.frame.as_ref());
        let Some(base) = &window.base else { return Ok(all) };
        let Some(place) = named.iter().position(|(name, _)| name.key() == base.key()) else {
            let error =
                Diagnostic::error(code::WINDOW, base.span, format!("there is no window `{base}`"));
            return Err(error.help(format!("add WINDOW {base} AS (PARTITION BY … ORDER BY …)")));
        };
        // A window can only add to an earlier one, so this ends.
        (window, named) = (&named[place].1, &named[..place]);
    }
}
