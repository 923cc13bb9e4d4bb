//! The columns that an expression can name.

use std::rc::Rc;

use super::stream::Schema;
use crate::code;
use crate::expr::Expr;
use crate::syntax::ast::Name;
use crate::syntax::{Diagnostic, Result};
use crate::value::{Column, Type};

/// A stream, subquery or lookup in FROM.
#[derive(Clone)]
pub struct Relation {
    /// In lower case, as is `stream`.
    pub alias: Option<String>,
    pub stream: Option<String>,
    pub schema: Rc<Schema>,
    /// Where its columns start in the row.
    pub offset: usize,
}

impl Relation {
    fn name(&self) -> Option<&str> {
        self.alias.as_deref().or(self.stream.as_deref())
    }

    fn column(&self, index: usize) -> Expr {
        Expr::Column(self.offset + index, self.schema.columns[index].ty)
    }
}

#[derive(Clone, Default)]
pub struct Scope {
    pub relations: Vec<Relation>,
}

impl Scope {
    /// One relation, over its own rows.
    pub fn of(relation: &Relation) -> Scope {
        Scope { relations: vec![Relation { offset: 0, ..relation.clone() }] }
    }

    /// The relation that `name` means, or all of them if there is no name.
    fn named(&self, name: Option<&Name>) -> Result<Vec<&Relation>> {
        let Some(name) = name else { return Ok(self.relations.iter().collect()) };
        let key = name.key();
        let all = || self.relations.iter();
        let mut found: Vec<_> = all().filter(|it| it.name() == Some(&key)).collect();
        if found.is_empty() {
            // An alias does not hide its stream's own name.
            found.extend(all().filter(|it| it.stream.as_ref() == Some(&key)));
        }
        match found.len() {
            1 => Ok(found),
            0 => {
                let message = format!("there is no stream or alias `{name}` here");
                let names: Vec<&str> = all().filter_map(Relation::name).collect();
                let mut error = Diagnostic::error(code::UNKNOWN_STREAM, name.span, message);
                error.help =
                    (!names.is_empty()).then(|| format!("it can name {}", names.join(", ")));
                Err(error.suggest(&key, names))
            }
            _ => {
                let message = format!("`{name}` could be more than one side of the join");
                let error = Diagnostic::error(code::AMBIGUOUS_COLUMN, name.span, message);
                Err(error.help("give each side an alias of its own"))
            }
        }
    }

    pub fn column(&self, of: Option<&Name>, name: &Name) -> Result<Expr> {
        let relations = self.named(of)?;
        let key = name.key();
        let found: Vec<_> =
            relations.iter().filter_map(|it| Some((it, it.schema.find(&key)?))).collect();
        match found[..] {
            [(relation, _)] if relation.schema.ambiguous.contains(&key) => {
                let message = format!("more than one column is called `{name}`");
                Err(Diagnostic::error(code::AMBIGUOUS_COLUMN, name.span, message)
                    .help("give each a name of its own, with AS; names ignore letter case"))
            }
            [(relation, index)] => Ok(relation.column(index)),
            [] => Err(unknown_column(name, &relations)),
            _ => {
                let named = found.iter().filter_map(|(relation, _)| relation.name());
                let mut choices: Vec<String> = named.map(|it| format!("{it}.{name}")).collect();
                choices.dedup();
                let help = match choices.len() == found.len() {
                    true => format!("write {}", choices.join(" or ")),
                    false => "give each side an alias, and put that before the column".into(),
                };
                let message = format!("more than one side has a column `{name}`");
                Err(Diagnostic::error(code::AMBIGUOUS_COLUMN, name.span, message).help(help))
            }
        }
    }

    /// The column at this place in the row.
    pub fn describe(&self, index: usize) -> Option<&Column> {
        self.relations.iter().find_map(|it| it.schema.columns.get(index.checked_sub(it.offset)?))
    }

    /// Whether the column at this place in the row, if there is one, has digits after its point.
    pub fn has_places(&self, index: usize) -> Option<bool> {
        let own = |it: &Relation| it.schema.has_places.get(index.checked_sub(it.offset)?).copied();
        self.relations.iter().find_map(own)
    }

    /// What `*` or `of.*` stands for. `of` may be a column that is a ROW.
    pub fn star(&self, of: Option<&Name>) -> Result<Vec<(&Column, Expr)>> {
        if let Some(name) = of.filter(|_| self.named(of).is_err())
            && let Ok(row) = self.column(None, name)
            && let Type::Row(fields) = row.ty()
        {
            return Ok(fields
                .iter()
                .zip(0..)
                .map(|(it, at)| (it, row.clone().field(at)))
                .collect());
        }
        let relations = self.named(of)?.into_iter();
        let columns = relations.flat_map(|relation| {
            let columns = relation.schema.columns.iter().enumerate();
            columns.map(|(index, column)| (column, relation.column(index)))
        });
        Ok(columns.collect())
    }
}

fn unknown_column(name: &Name, relations: &[&Relation]) -> Diagnostic {
    const SHOWN: usize = 12;
    let columns = relations.iter().flat_map(|relation| &relation.schema.columns);
    let names: Vec<&str> = columns.map(|column| &*column.name).collect();
    let more = if names.len() > SHOWN { ", …" } else { "" };
    let message = format!("there is no column `{name}`");
    let mut error = Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message);
    if !names.is_empty() {
        error = error
            .help(format!("the columns are {}{more}", names[..names.len().min(SHOWN)].join(", ")));
    }
    error.suggest(&name.text, names)
}
