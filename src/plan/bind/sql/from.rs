//! Binds the parts of a FROM clause, and keeps the names that they bring.

use super::expression::Clauses;
use super::query::rename;
use super::tree::{Op, Rel};
use super::{Builder, Field, Relation};
use crate::code;
use crate::plan::bind::catalog::Entry;
use crate::plan::bind::expr::Place;
use crate::plan::bind::scope::{self, Scope};
use crate::plan::bind::stream::Schema;
use crate::syntax::ast::{Name, Rows, Source};
use crate::syntax::{Diagnostic, Result, Span, unsupported};

/// What the clauses of a SELECT can name.
#[derive(Clone, Default)]
pub struct Visible {
    pub scope: Scope,
    /// The columns of USING, each of which stands for those of both sides.
    pub(super) merged: Vec<Field>,
    /// What `*` stands for.
    pub(super) star: Vec<Field>,
}

impl Builder<'_, '_> {
    pub(super) fn source(&mut self, source: &Source) -> Result<(Rel, Visible)> {
        if let Some(span) = source.ordinality {
            return Err(unsupported(span, "only UNNEST takes WITH ORDINALITY"));
        } else if let (Rows::Join(joined), None, None) =
            (&source.rows, &source.alias, &source.pattern)
        {
            return self.from(joined, &Default::default());
        }
        let mut relation = self.rows(&source.rows)?;
        let own_name = if let Rows::Stream(name) = &source.rows { Some(name) } else { None };
        if let Some(filter) = &source.filter {
            let visible = self.visible(&relation.fields, source.alias.as_ref(), own_name);
            let mut clauses = Clauses::over(relation.rel, visible);
            self.keep_where(&mut clauses, filter, Place::From("a stream's filter"))?;
            relation.rel = clauses.rel;
        }
        if let Some(pattern) = &source.pattern {
            let visible = self.visible(&relation.fields, None, own_name);
            relation = self.recognize(relation.rel, visible, pattern)?;
        }
        rename(&mut relation.fields, &source.columns)?;
        // An alias hides the table's name, which a subquery then has for the outer query's table.
        let own_name = own_name.filter(|_| source.alias.is_none());
        let visible = self.visible(&relation.fields, source.alias.as_ref(), own_name);
        Ok((relation.rel, visible))
    }

    pub(super) fn rows(&mut self, rows: &Rows) -> Result<Relation> {
        match rows {
            Rows::Stream(name) => self.named(name),
            Rows::Subquery(query) => self.query(query),
            Rows::Function(function) => self.window_function(function),
            Rows::Join(joined) => {
                let (rel, visible) = self.from(joined, &Default::default())?;
                Ok(Relation { rel, fields: visible.star })
            }
            Rows::Nothing(span) => {
                Ok(Relation { rel: self.node(Op::OneRow, Vec::new(), *span), fields: Vec::new() })
            }
        }
    }

    pub(super) fn named(&mut self, name: &Name) -> Result<Relation> {
        match self.planner.script.catalog.find(name) {
            Some(Entry::Table(created)) => {
                let table = self.planner.table(created)?;
                let ids = self.ids.add_all(table.columns());
                let (fields, op) =
                    (self.fields(&ids, name.span), Op::Table { table, ids, raw: false });
                Ok(Relation { rel: self.node(op, Vec::new(), name.span), fields })
            }
            Some(Entry::View(view)) => self.view(view, name.span),
            None => {
                let stream = self.planner.named(name)?;
                Ok(self.stream(stream, name.span))
            }
        }
    }

    /// The columns as those of one relation, which goes by its alias or else by its own name.
    pub(super) fn visible(
        &mut self,
        fields: &[Field],
        alias: Option<&Name>,
        name: Option<&Name>,
    ) -> Visible {
        let mut schema = Schema::new(fields.iter().map(|field| self.column_of(field)).collect());
        for field in fields {
            let key = field.name.to_lowercase();
            if schema.find(&key).is_some_and(|first| fields[first].id != field.id) {
                schema.ambiguous.insert(key);
            }
        }
        let relation = scope::Relation {
            alias: alias.map(Name::key),
            stream: name.map(Name::key),
            schema: schema.into(),
            offset: self.ids.run_of(fields.iter().map(|field| field.id)),
        };
        Visible {
            scope: Scope { relations: vec![relation] },
            merged: Vec::new(),
            star: fields.into(),
        }
    }
}

impl Visible {
    /// The column that `*` has under this name.
    pub(super) fn field(&self, name: &str, span: Span) -> Result<&Field> {
        let key = name.to_lowercase();
        let mut found = self.star.iter().filter(|field| field.name.to_lowercase() == key);
        let error = |code, message| Diagnostic::error(code, span, message);
        match (found.next(), found.next()) {
            (Some(field), None) => Ok(field),
            (Some(_), _) => Err(error(
                code::AMBIGUOUS_COLUMN,
                format!("more than one column is called `{name}`"),
            )),
            (None, _) => Err(error(code::UNKNOWN_COLUMN, format!("there is no column `{name}`"))
                .suggest(name, self.star.iter().map(|field| &*field.name))),
        }
    }
}
