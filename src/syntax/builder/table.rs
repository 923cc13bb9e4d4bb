//! The grammar's actions for CREATE TABLE and for types.

use super::super::ast::*;
use super::super::{Diagnostic, Result, Span, unsupported};
use super::Builder;
use crate::code;
use crate::value::MAX_NESTING;

/// One of the things in the brackets after a table's name.
pub enum Element {
    /// With the place of its PRIMARY KEY.
    Column(Box<TableColumn>, Option<Span>),
    Watermark(WatermarkFor),
    PrimaryKey(Span, Vec<Name>),
}

/// Adds the elements to a table that has none yet.
pub fn with_elements(mut table: CreateTable, elements: Vec<Element>) -> Result<Statement> {
    let twice = |span, what: &str| {
        Diagnostic::error(code::DEFINED_TWICE, span, format!("a table can have only one {what}"))
    };
    for element in elements {
        let key = match element {
            Element::Column(column, key) => {
                let key = key.map(|span| (span, vec![column.name.clone()]));
                table.columns.push(*column);
                key
            }
            Element::Watermark(watermark) if table.watermark.is_some() => {
                return Err(twice(watermark.span, "WATERMARK"));
            }
            Element::Watermark(watermark) => {
                table.watermark = Some(watermark);
                None
            }
            Element::PrimaryKey(span, columns) => Some((span, columns)),
        };
        if let Some((span, columns)) = key
            && !std::mem::replace(&mut table.primary_key, columns).is_empty()
        {
            let help = "for a key of several columns, write PRIMARY KEY (a, b) NOT ENFORCED";
            return Err(twice(span, "PRIMARY KEY").help(help));
        }
    }
    Ok(Statement::CreateTable(table.into()))
}

/// The place of a PRIMARY KEY, which must say that it is not enforced.
pub fn unenforced(key: Span, not_enforced: Option<Span>) -> Result<Span> {
    not_enforced.map(|_| key).ok_or_else(|| {
        let message = "a PRIMARY KEY cannot be enforced, since the rows are kept elsewhere";
        unsupported(key, message).help("add NOT ENFORCED after it")
    })
}

/// The last part of `catalog.database.name`, of which there is only Flink's default.
pub fn unqualified(first: Name, mut rest: Vec<Name>) -> Result<Name> {
    let Some(last) = rest.pop() else { return Ok(first) };
    let span = Span::new(first.span.start, last.span.end);
    let path: Vec<String> = std::iter::once(&first).chain(&rest).map(Name::key).collect();
    if path == ["default_catalog", "default_database"] || path == ["default_database"] {
        return Ok(Name { span, ..last });
    }
    Err(unsupported(span, "there are no catalogs or databases")
        .help(format!("declare it in the script, and call it just `{last}`")))
}

pub fn plain_type(name: Name, sizes: Vec<Count>) -> TypeName {
    TypeName { name, sizes, parts: Vec::new() }
}

/// As `node`, this refuses what is too deep as it is built.
pub fn nested_type(name: Name, parts: Vec<Parameter>) -> Result<TypeName> {
    let ty = TypeName { name, sizes: Vec::new(), parts };
    if ty.depth() <= MAX_NESTING {
        return Ok(ty);
    }
    let message = format!("a type is limited to {MAX_NESTING} levels of nesting");
    Err(unsupported(ty.name.span, message))
}

pub fn interval_type(span: Span, (first, last): (Name, Option<Name>)) -> TypeName {
    let to = last.map(|last| format!(" TO {last}")).unwrap_or_default();
    plain_type(Name { text: format!("INTERVAL {first}{to}").to_uppercase(), span }, Vec::new())
}

impl Builder<'_> {
    /// The words of a phrase as one name, in capitals.
    pub fn phrase(&self, span: Span) -> Name {
        let words = self.words(span.start, span.end).into_iter().map(|it| it.text.to_uppercase());
        Name { text: words.collect::<Vec<_>>().join(" "), span }
    }

    /// A type, and the phrase after it that ends in TIME ZONE.
    pub fn zoned(&self, mut ty: TypeName, zone: Span) -> TypeName {
        if !self.has(zone, "without") {
            let span = Span::new(ty.name.span.start, zone.end);
            ty.name = Name { text: format!("{} {}", ty.name, self.phrase(zone)), span };
        }
        ty
    }
}
