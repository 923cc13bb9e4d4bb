//! Plans how the sides of a FROM clause are joined or combined.

use super::expr::Place;
use super::from::From;
use super::planner::Planner;
use super::scope::Scope;
use super::{types, window};
use crate::code;
use crate::descriptor::{JoinKind, JoinStep, Joining, Window, joined_ranges};
use crate::expr::Expr;
use crate::syntax::ast::{self, FromClause, Joined};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::Type;

impl Planner<'_> {
    pub fn join(&mut self, clause: &FromClause, from: &From) -> Result<Joining> {
        let sources: Vec<&ast::Source> = clause.sources().collect();
        if let Some(keys) = &clause.combine {
            return self.combine(clause, keys, from);
        } else if sources.len() == 1 {
            return Ok(Joining::Single);
        }
        let joins = &clause.joins[..sources.len() - 1];
        let steps = joins.iter().enumerate().map(|(index, join)| self.step(join, index + 1, from));
        let steps = steps.collect::<Result<Vec<_>>>()?;

        let mut marked =
            sources.iter().enumerate().filter_map(|(i, it)| Some((i, it.unidirection?)));
        let unidirection = marked.next();
        if let Some((_, second)) = marked.next() {
            let message = "only one side of a join can be UNIDIRECTION";
            return Err(Diagnostic::error(code::TWO_UNIDIRECTIONS, second, message));
        }
        check_windows(&sources, from)?;
        if let Some(within) = joins.iter().find_map(|join| join.within) {
            check_interval_join(joins, &sources, from, within.span)?;
        }
        Ok(Joining::Join { steps, unidirection: unidirection.map(|(side, _)| side) })
    }

    /// Joins the side `right` to those before it.
    fn step(&mut self, join: &ast::Join, right: usize, from: &From) -> Result<JoinStep> {
        let kind = match join.kind {
            ast::JoinKind::Comma | ast::JoinKind::Cross | ast::JoinKind::Inner => JoinKind::Inner,
            ast::JoinKind::Left => JoinKind::Left,
            ast::JoinKind::Right => JoinKind::Right,
            ast::JoinKind::Full => JoinKind::Full,
        };
        if join.natural || !join.using.is_empty() {
            let what = if join.natural { "NATURAL JOIN" } else { "USING" };
            let message = format!("{what} is not supported between streams");
            let error = Diagnostic::error(code::NATURAL_JOIN, join.span, message);
            return Err(error.help("name the columns: JOIN … ON a.k = b.k"));
        }
        let within = join.within.map(|within| within.millis);
        let mut step = JoinStep {
            kind,
            left_keys: Vec::new(),
            right_keys: Vec::new(),
            condition: None,
            within,
            bounds: None,
        };
        if let Some(on) = &join.on {
            let columns = &joined_ranges(&from.inputs)[right];
            let so_far = from.scope.relations.iter().filter(|it| it.offset < columns.end);
            let scope = Scope { relations: so_far.cloned().collect() };
            let mut binder = self.binder(&scope);
            binder.no_previous = Some("in a join");
            let mut conditions = Expr::conjuncts(Some(binder.condition(on, Place::From("ON"))?));
            step.take_keys(columns, &mut conditions);
            step.condition = Expr::conjunction(conditions);
        } else if !matches!(join.kind, ast::JoinKind::Comma | ast::JoinKind::Cross) {
            let message = "a JOIN without ON pairs every row with every other";
            self.remarks
                .push(Diagnostic::warning(join.span, message).help("add ON, or write CROSS JOIN"));
        }
        Ok(step)
    }

    fn combine(
        &mut self,
        clause: &FromClause,
        written: &[ast::Expr],
        from: &From,
    ) -> Result<Joining> {
        let plain = |join: &&ast::Join| {
            join.kind == ast::JoinKind::Comma && matches!(join.right, Joined::Stream(_))
        };
        if let Some(join) = clause.joins.iter().find(|join| !plain(join)) {
            return Err(unsupported(join.span, "COMBINE takes streams with commas between them"));
        } else if let Some(window) = clause.sources().find_map(|source| source.window.as_ref()) {
            let message = "the streams of a COMBINE take no windows";
            return Err(Diagnostic::error(code::COMBINE_WINDOW, window.span, message));
        } else if let Some(span) = clause.sources().find_map(|source| source.unidirection) {
            return Err(unsupported(span, "UNIDIRECTION is for joins, not for COMBINE"));
        }
        let one_each = "COMBINE takes two or more streams, and one key of each";
        if written.len() != from.inputs.len() || written.len() < 2 {
            return Err(unsupported(written[written.len() - 1].span, one_each));
        }
        let ranges = joined_ranges(&from.inputs);
        let mut keys = vec![None; ranges.len()];
        let mut common = Type::Null;
        for expr in written {
            let key = self.binder(&from.scope).bind(expr, Place::From("COMBINE"))?;
            let free = |side: &usize| keys[*side].is_none() && key.lies_in(&ranges[*side]);
            let side =
                (0..ranges.len()).find(free).ok_or_else(|| unsupported(expr.span, one_each))?;
            common = common.widest(key.ty()).ok_or_else(|| {
                let message =
                    format!("keys of the types {common} and {} cannot be compared", key.ty());
                Diagnostic::error(code::INCOMPARABLE, expr.span, message)
            })?;
            keys[side] = Some((key.renumbered(|index| index - ranges[side].start), expr.span));
        }
        let widen = |(key, span): (Expr, Span)| key.cast(common, None).map_err(types::at(span));
        Ok(Joining::Combine { keys: keys.into_iter().flatten().map(widen).collect::<Result<_>>()? })
    }
}

fn check_windows(sources: &[&ast::Source], from: &From) -> Result<()> {
    let is_one_way = sources.iter().any(|source| source.unidirection.is_some());
    let span =
        from.inputs.iter().map(|side| &side.window).find(|it| matches!(it, Window::Hop { .. }));
    for (source, side) in sources.iter().zip(&from.inputs) {
        let place = source.window.as_ref().map_or(source.span(), |window| window.span);
        let refuse = |code, message| Err(Diagnostic::error(code, place, message));
        if side.window.is_sorted() && !is_one_way {
            return refuse(code::SORTED_JOIN, "a join with a sorted window needs UNIDIRECTION");
        } else if matches!(side.window, Window::Session { .. }) {
            return refuse(
                code::WINDOW,
                "a SESSION window cannot be joined; join its results instead",
            );
        } else if span.is_some_and(|span| *span != side.window) {
            return refuse(
                code::WINDOW,
                "every side of this join needs the same TUMBLE or HOP window",
            );
        }
    }
    Ok(())
}

fn check_interval_join(
    joins: &[ast::Join],
    sources: &[&ast::Source],
    from: &From,
    span: Span,
) -> Result<()> {
    if let Some(plain) = joins.iter().find(|join| join.within.is_none()) {
        let message = "if one join of a chain has WITHIN, all must";
        let error = unsupported(plain.span, message);
        return Err(error.help("put the WITHIN join in a subquery"));
    }
    for (source, stream) in sources.iter().zip(&from.streams) {
        if let Some(extra) =
            source.window.as_ref().map(|window| window.span).or(source.unidirection)
        {
            let message = "the sides of a WITHIN join take no window and no UNIDIRECTION";
            return Err(Diagnostic::error(code::WINDOW, extra, message));
        }
        window::needs_event_time(stream, "WITHIN", span)?;
    }
    Ok(())
}
