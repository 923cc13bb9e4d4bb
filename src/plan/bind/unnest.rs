//! Plans `JOIN UNNEST(…)`. It multiplies a stream's rows before they enter its window, which gives
//! what SQL means wherever the window does not count them.

use std::borrow::Cow;

use super::expr::Place;
use super::from::From;
use super::planner::Planner;
use super::scope::{Relation, Scope};
use super::stream::Schema;
use super::types;
use crate::code;
use crate::descriptor::{CqlSelect, Input, Joining, Unnest, Window, types_of};
use crate::expr::{EvalContext, Expr, Program};
use crate::syntax::ast::{self, ExprKind, FromClause, Join, JoinKind, Joined, Name, Rows, Select};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Type, Value, Zone};

/// An UNNEST of one of a FROM clause's inputs.
pub struct Unnested {
    pub input: usize,
    pub spec: Unnest,
    pub columns: Vec<Column>,
    span: Span,
}

impl Planner<'_> {
    pub fn is_unnest(&self, name: &Name) -> bool {
        let is_stream =
            self.script.streams.contains_key("unnest") || self.streams.contains_key("unnest");
        name.key() == "unnest" && !is_stream && self.script.catalog.find(name).is_none()
    }

    /// The grammar reads `unnest(x)` as a stream with a filter, which it is if there is such a
    /// stream. This moves each of the others from among the joins to the source that it follows.
    pub fn with_unnests<'s>(&self, select: &'s Select) -> Result<Cow<'s, Select>> {
        let is_unnest =
            |source: &ast::Source| matches!(&source.rows, Rows::Stream(it) if self.is_unnest(it));
        if is_unnest(&select.from.first) {
            let help = "write FROM s CROSS JOIN UNNEST(…) AS t (name)";
            return Err(
                unsupported(select.from.first.span(), "UNNEST must follow a stream").help(help)
            );
        } else if !select.from.sources().any(is_unnest) {
            return Ok(Cow::Borrowed(select));
        }
        let mut select = select.clone();
        let from = &mut *select.from;
        for join in std::mem::take(&mut from.joins) {
            let source = match &join.right {
                Joined::Stream(source) if is_unnest(source) => source,
                _ => {
                    from.joins.push(join);
                    continue;
                }
            };
            let unnest = as_unnest(&join, source)?;
            let owner = match from.joins.last_mut() {
                None => &mut from.first,
                Some(Join { kind, right: Joined::Stream(owner), .. })
                    if unnest.outer || !matches!(kind, JoinKind::Left | JoinKind::Full) =>
                {
                    owner
                }
                Some(_) => {
                    let message = "this UNNEST cannot follow a DATASOURCE or an outer join";
                    return Err(
                        unsupported(unnest.span, message).help("put the join in a subquery")
                    );
                }
            };
            owner.unnests.push(unnest);
        }
        Ok(Cow::Owned(select))
    }

    /// Appends the columns of a source's UNNESTs to its input, which is about to join `from`.
    pub fn add_unnests(
        &mut self,
        from: &mut From,
        source: &ast::Source,
        input: &mut Input,
        mut scope: Scope,
    ) -> Result<()> {
        for written in &source.unnests {
            let collection = self.collection(written, &scope, from)?;
            let (ordinality, outer) = (written.ordinality, written.outer);
            let mut spec = Unnest { collection, ordinality, outer };
            let relation = Relation {
                alias: written.alias.as_ref().map(Name::key),
                stream: None,
                schema: Schema::new(named(spec.columns(), written, spec.collection.ty())?).into(),
                offset: input.types.len(),
            };
            let mut columns = relation.schema.columns.clone();
            // A row with no element still moves such a window on, and is dropped only after it.
            if !outer && follows_rows_times(&input.window) {
                (spec.outer, spec.ordinality) = (true, true);
                columns.extend(spec.columns().split_off(columns.len()));
                let place =
                    Expr::Column(from.width + relation.offset + columns.len() - 1, Type::Int);
                let is_element = ["is_null", "not"].iter().try_fold(place, |operand, function| {
                    Expr::call(function, vec![operand], &Zone::utc())
                });
                Expr::require(&mut from.condition, [is_element.map_err(types::at(written.span))?]);
            }
            input.types.extend(types_of(&columns));
            types::check_width(input.types.len(), written.span)?;
            let in_joined_row =
                Relation { offset: from.width + relation.offset, ..relation.clone() };
            from.scope.relations.push(in_joined_row);
            scope.relations.push(relation);
            let input = from.inputs.len();
            from.unnested.push(Unnested { input, spec, columns, span: written.span });
        }
        Ok(())
    }

    fn collection(&mut self, written: &ast::Unnest, scope: &Scope, from: &From) -> Result<Expr> {
        let (span, place) = (written.collection.span, Place::From("UNNEST"));
        let collection = self.binder(scope).bind(&written.collection, place).map_err(|error| {
            match self.binder(&from.scope).bind(&written.collection, place) {
                Ok(_) => unsupported(span, "UNNEST can only read the stream that it follows")
                    .help("move it there, or put the join in a subquery"),
                Err(_) => error,
            }
        })?;
        if Unnest::element_columns(collection.ty()).is_none() {
            let message = format!("UNNEST takes an ARRAY or a MAP, not {}", collection.ty());
            return Err(Diagnostic::error(code::ARGUMENTS, span, message));
        } else if !collection.is_portable() {
            let error = place.refuse("the clock, or a Java or PROCESS function,", span);
            return Err(error.help("compute it in a subquery"));
        }
        Ok(collection)
    }
}

fn as_unnest(join: &Join, source: &ast::Source) -> Result<ast::Unnest> {
    let span = source.span();
    let Some(collection) = source.filter.clone() else {
        return Err(unsupported(span, "UNNEST needs an ARRAY or a MAP, in brackets"));
    };
    let extra = source.window.as_ref().map(|it| it.span).or(source.unidirection);
    if let Some(extra) = extra.or(join.within.map(|it| it.span)) {
        let help = "those follow the stream: FROM s[TUMBLE 1 MINUTE] CROSS JOIN UNNEST(…)";
        return Err(unsupported(extra, "UNNEST takes no window, UNIDIRECTION or WITHIN").help(help));
    }
    let outer = match (join.kind, join.on.as_ref().map(|on| &on.kind)) {
        (JoinKind::Comma | JoinKind::Cross, None) => false,
        (JoinKind::Inner, Some(ExprKind::Boolean(true))) => false,
        (JoinKind::Left, Some(ExprKind::Boolean(true))) => true,
        _ => {
            let message = "write CROSS JOIN UNNEST(…), or LEFT JOIN UNNEST(…) ON TRUE";
            return Err(unsupported(join.span, message).help("WHERE filters the elements"));
        }
    };
    let (alias, columns) = (source.alias.clone(), source.columns.clone());
    Ok(ast::Unnest {
        span,
        collection,
        ordinality: source.ordinality.is_some(),
        outer,
        alias,
        columns,
    })
}

/// The columns under the names that the script gives them. An alias alone also names a lone element.
fn named(mut columns: Vec<Column>, written: &ast::Unnest, collection: Type) -> Result<Vec<Column>> {
    let is_lone = matches!(collection, Type::Array(_)) && !Unnest::spreads_fields(collection);
    if let Some(alias) = written.alias.as_ref().filter(|_| is_lone) {
        columns[0].name.clone_from(&alias.text);
    }
    if let Some(last) = written.columns.last().filter(|_| written.columns.len() != columns.len()) {
        let own: Vec<&str> = columns.iter().map(|column| &*column.name).collect();
        let message = format!("this UNNEST needs a name for each of: {}", own.join(", "));
        return Err(Diagnostic::error(code::COLUMN_COUNT, last.span, message));
    }
    types::check_unique(&written.columns)?;
    columns.iter_mut().zip(&written.columns).for_each(|(it, name)| it.name.clone_from(&name.text));
    Ok(columns)
}

/// Whether it is the rows' own times that say when others leave the window.
fn follows_rows_times(window: &Window) -> bool {
    use Window::*;
    matches!(window, Session { .. } | TriggerSlide { .. } | TriggerBatch { .. } | Today { .. })
}

/// An outer join pads its rows after they were unnested, and so gives them no elements. This refuses
/// an UNNEST that would have found some in those NULLs.
pub fn check_padded(from: &From, clause: &FromClause, zone: &Zone) -> Result<()> {
    for Unnested { input, spec, span, .. } in &from.unnested {
        let join = input.checked_sub(1).map(|before| &clause.joins[before]);
        if !join.is_some_and(|it| matches!(it.kind, JoinKind::Left | JoinKind::Full)) {
            continue;
        }
        let types = &from.inputs[*input].types;
        let of_nulls = Program::new(&spec.collection, types, zone)
            .map(|it| it.eval(&vec![Value::Null; types.len()], &EvalContext::at(0)));
        if of_nulls.is_ok_and(|it| it.parts().is_some_and(|parts| !parts.is_empty())) {
            let message = "this UNNEST would have elements for the rows that an outer join pads";
            return Err(unsupported(*span, message).help("put the join in a subquery"));
        }
    }
    Ok(())
}

/// Refuses an UNNEST whose elements would be counted in the place of their rows.
pub fn check_uncounted(from: &From, query: &CqlSelect) -> Result<()> {
    for Unnested { input, span, .. } in &from.unnested {
        let window = &query.inputs[*input].window;
        let only_probes = query.unidirection() == Some(*input) && !query.is_aggregated();
        let what = match window {
            _ if !query.previous.is_empty() => "`previous`",
            _ if query.inputs[*input].exclude_now => "EXCLUDE NOW",
            _ if query.rows_are_independent(*input) => continue,
            _ if query.from == Joining::Single && follows_rows_times(window) => continue,
            Window::None if only_probes => continue,
            Window::None => "a side of a join that holds only its latest row",
            _ => "this window",
        };
        let message =
            format!("{what} would take each of UNNEST's elements for a row of the stream");
        let help = "put the UNNEST in a subquery if that is meant, or else in an outer query";
        return Err(unsupported(*span, &message).help(help));
    }
    Ok(())
}
