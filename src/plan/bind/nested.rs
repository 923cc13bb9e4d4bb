//! Binds `a.b`, `a[1]`, `m['k']` and the constructors of nested values.

use std::collections::HashSet;

use super::expr::{Binder, Place, Typed};
use super::types;
use crate::code;
use crate::expr::Expr;
use crate::syntax::ast::{self, Dialect, ExprKind, Name};
use crate::syntax::{Diagnostic, Result, Span};
use crate::value::{Type, position_by_name};

impl Binder<'_> {
    /// `of.name` is a stream's column if it can be, and else the field of a column.
    pub fn qualified(&mut self, of: &Name, name: &Name, place: Place) -> Result<Typed> {
        self.name(Some(of), name, place).or_else(|error| match self.name(None, of, place) {
            Ok(value) if value.column.ty.is_nested() => field(value, name),
            _ => Err(error),
        })
    }

    /// `ARRAY[…]` and `MAP[…]` are constructors, unless a nested column has that name.
    pub fn subscript(
        &mut self,
        of: &ast::Expr,
        items: &[ast::Expr],
        place: Place,
        span: Span,
    ) -> Result<Typed> {
        let constructor = match &of.kind {
            ExprKind::Column(None, name) => {
                ["array", "map"].into_iter().find(|it| name.key() == *it)
            }
            _ => None,
        };
        let value = self.typed(of, place);
        let is_column = items.len() == 1 && value.as_ref().is_ok_and(|it| it.column.ty.is_nested());
        let (function, mut args) = match constructor {
            Some(constructor) if !is_column => (constructor, Vec::new()),
            _ => ("subscript", vec![value?]),
        };
        args.extend(self.typed_all(items, place)?);
        self.operate(function, args, span)
    }

    pub fn row(&mut self, written: &[ast::Expr], place: Place, span: Span) -> Result<Typed> {
        let (args, columns): (Vec<_>, Vec<_>) =
            self.typed_all(written, place)?.into_iter().map(|it| (it.expr, it.column)).unzip();
        let row = Expr::call("row", args, self.zone).map_err(types::at(span))?;
        let mut fields = row.ty().parts().to_vec();
        if self.dialect == Dialect::Sql {
            fields = columns
                .into_iter()
                .zip(0..)
                .map(|(it, at)| it.named(&format!("EXPR${at}")))
                .collect();
        }
        let mut taken: HashSet<String> = fields.iter().map(|field| field.name.clone()).collect();
        for (field, written) in fields.iter_mut().zip(written) {
            if let Some(name) = written.kind.own_name().filter(|name| taken.insert(name.key())) {
                field.name.clone_from(&name.text);
            }
        }
        row.cast(Type::row(fields), None).map(Typed::from).map_err(types::at(span))
    }
}

pub fn field(Typed { expr: row, .. }: Typed, name: &Name) -> Result<Typed> {
    let refuse = |message| Diagnostic::error(code::UNKNOWN_COLUMN, name.span, message);
    let fields = match row.ty() {
        Type::Row(fields) => fields.iter().map(|field| &*field.name),
        ty => {
            let error = refuse(format!("only a ROW has fields, and this is of the type {ty}"));
            return Err(match ty {
                Type::Array(_) => error.help("take an element with [1], or all with UNNEST"),
                Type::Map(_) => error.help(format!("write ['{name}']")),
                Type::String => error.help("json_value reads JSON text"),
                _ => error,
            });
        }
    };
    let Some(index) = position_by_name(fields.clone(), &name.text) else {
        let error = refuse(format!("there is no field `{name}`"));
        return Err(error.help(format!("the type is {}", row.ty())).suggest(&name.text, fields));
    };
    Ok(Typed { column: row.ty().parts()[index].clone(), expr: row.field(index) })
}

/// Rows are cast by position, which would swap the fields that both have in other places.
pub fn swapped_fields(from: Type, to: Type, span: Span) -> Option<Diagnostic> {
    from.paired_parts(to)?.find_map(|(given, wanted)| {
        let is_renamed = !given.name.eq_ignore_ascii_case(&wanted.name);
        let names = to.parts().iter().map(|field| &*field.name);
        if !is_renamed || position_by_name(names, &given.name).is_none() {
            return swapped_fields(given.ty, wanted.ty, span);
        }
        let message = format!("the field `{}` becomes `{}`", given.name, wanted.name);
        let help = "a ROW's fields go by position; build it anew with ROW(…) in the other order";
        Some(Diagnostic::warning(span, message).help(help))
    })
}
