//! Plans the queries that have SQL's meaning: their result is what a database would answer over the
//! rows so far.
//!
//! The files here bind a query's clauses into a `tree`, which `lower` turns into the logical plan's
//! filters, projections and operators.

mod expression;
mod from;
mod group;
mod join;
mod lower;
mod over;
mod pattern;
mod query;
mod select;
mod statement;
mod subquery;
mod tree;
mod window;

use std::collections::HashMap;
use std::rc::Rc;

use super::expr::Typed;
use super::planner::Planner;
use crate::descriptor::user::Function;
use crate::expr::{Expr, identical};
use crate::syntax::{Result, Span, unsupported};
use crate::value::Column;
use from::Visible;
use tree::{Id, Ids, Op, Origin, Rel};

pub use lower::Shared;
pub use statement::Tables;

/// Binding recurses for each query within another, views included, and lowering for each node.
const MAX_NESTED_QUERIES: usize = 100;
const MAX_TREE_DEPTH: usize = 500;
/// A view is bound for each of its readers, so views that read others twice multiply.
const MAX_IDS: usize = 500_000;
/// NOT IN reads its subquery twice, so those within one another multiply too.
const MAX_TREE_SIZE: usize = 20_000;

/// Binds one statement.
struct Builder<'p, 'a> {
    planner: &'p mut Planner<'a>,
    ids: Ids,
    origin: Rc<Origin>,
    /// What the queries around this one can name, the innermost last.
    outer: Vec<Visible>,
    nesting: usize,
    /// The user's functions that it calls.
    functions: HashMap<String, Function>,
}

/// A column under the name that a query has for it.
#[derive(Clone)]
struct Field {
    name: String,
    id: Id,
    span: Span,
}

/// A query's result.
struct Relation {
    rel: Rel,
    fields: Vec<Field>,
}

impl Relation {
    fn ids(&self) -> Vec<Id> {
        self.fields.iter().map(|field| field.id).collect()
    }
}

impl<'p, 'a> Builder<'p, 'a> {
    /// The ids of the statement's stages start with `id`.
    fn new(planner: &'p mut Planner<'a>, id: String) -> Builder<'p, 'a> {
        let ttl = planner.configuration.state_ttl();
        let origin = Rc::new(Origin { id, ttl, ..Origin::default() });
        let (ids, outer, functions) = Default::default();
        Builder { planner, ids, origin, outer, nesting: 0, functions }
    }

    fn node(&self, op: Op, inputs: Vec<Rel>, span: Span) -> Rel {
        Rel::new(op, inputs, &self.origin, span)
    }

    fn check_size(&self, rel: &Rel) -> Result<()> {
        let limit = if rel.depth > MAX_TREE_DEPTH {
            format!("{MAX_TREE_DEPTH} steps, one after another")
        } else if rel.size > MAX_TREE_SIZE {
            format!("{MAX_TREE_SIZE} steps in all")
        } else if self.ids.len() > MAX_IDS {
            format!("{MAX_IDS} columns in all")
        } else {
            return Ok(());
        };
        Err(unsupported(
            rel.span,
            format!("with its views, this query passes the limit of {limit}"),
        ))
    }

    /// The columns that hold these values, which are added to `rel` unless it has them.
    fn columns_for(&mut self, rel: &mut Rel, values: Vec<(String, Typed)>, span: Span) -> Vec<Id> {
        let mut added: Vec<(Id, Expr)> = Vec::new();
        let mut ids = Vec::new();
        for (name, Typed { expr, column }) in values {
            let is_alike =
                |id: &Id| self.ids.column(*id).clone().named("") == column.clone().named("");
            let own = expr.as_column().filter(|id| rel.ids.contains(id));
            // Only a few are compared, so that a wide list takes no more than its length.
            let earlier = added.iter().rev().take(16).find(|(_, it)| identical(it, &expr));
            let known = own.or(earlier.filter(|_| expr.is_portable()).map(|(id, _)| *id));
            ids.push(known.filter(is_alike).unwrap_or_else(|| {
                added.push((self.ids.add(column.named(&name)), expr));
                added[added.len() - 1].0
            }));
        }
        rel.project(added, &self.origin, span);
        ids
    }

    /// As `columns_for`, of values that the script gives no names.
    fn keys_for(&mut self, rel: &mut Rel, values: Vec<Typed>, span: Span) -> Vec<Id> {
        let named = values.into_iter().map(|value| (self.describe(&value.expr), value)).collect();
        self.columns_for(rel, named, span)
    }

    /// The expression, with its columns' names.
    fn describe(&self, expr: &Expr) -> String {
        let (mut copy, mut names) = (expr.clone(), Vec::new());
        copy.replace_columns(&mut |id, ty| {
            names.push(self.ids.column(id).name.clone());
            Expr::Column(names.len() - 1, ty)
        });
        copy.display(&names)
    }

    fn column_of(&self, field: &Field) -> Column {
        self.ids.column(field.id).clone().named(&field.name)
    }
}
