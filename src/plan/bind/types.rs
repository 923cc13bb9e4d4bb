//! Type names, column lists and number literals.

use std::collections::HashSet;

use crate::code;
use crate::expr::TypeError;
use crate::syntax::ast::{ColumnDef, Dialect, Name, Parameter, TypeName};
use crate::syntax::{Diagnostic, Result, Span, unsupported};
use crate::value::{Column, Refinement, Type, Value};

pub const MAX_COLUMNS: usize = 10_000;
const MAX_SCALE: u64 = 1000;

const TYPES: &[(&str, Type)] = &[
    ("INT", Type::Int),
    ("LONG", Type::Long),
    ("FLOAT", Type::Float),
    ("DOUBLE", Type::Double),
    ("DECIMAL", Type::Decimal),
    ("BOOLEAN", Type::Boolean),
    ("STRING", Type::String),
    ("DATE", Type::Date),
    ("TIME", Type::Time),
    ("TIMESTAMP", Type::Timestamp),
    ("BYTES", Type::Bytes),
    ("INTEGER", Type::Int),
    ("SMALLINT", Type::Int),
    ("BIGINT", Type::Long),
    ("VARCHAR", Type::String),
    ("TEXT", Type::String),
    ("VARBINARY", Type::Bytes),
];
/// Those that the SQL dialect adds.
const SQL_TYPES: [&str; 7] =
    ["TINYINT", "NUMERIC", "DEC", "REAL", "CHAR", "BINARY", "TIMESTAMP_LTZ"];
const NESTED: [&str; 4] = ["ARRAY", "MAP", "MULTISET", "ROW"];

pub fn type_names<'a>() -> impl Iterator<Item = &'a str> {
    TYPES.iter().map(|(spelt, _)| *spelt).chain(SQL_TYPES).chain(NESTED)
}

/// The type that a name stands for in a dialect, as a column with no name. CQL takes the types of
/// SQL that it lacks, without their refinements.
pub fn resolve(written: &TypeName, dialect: Dialect) -> Result<Column> {
    let TypeName { name, sizes, parts } = written;
    let spelt = name.text.to_uppercase();
    let column = if !parts.is_empty() || NESTED.contains(&&*spelt) {
        nested(name, parts, dialect)?
    } else {
        let values: Vec<u64> = sizes.iter().map(|size| size.value).collect();
        let own = of_cql(&spelt, written).filter(|_| dialect == Dialect::Cql);
        match (own, Column::of_sql(&spelt, &values)) {
            (Some(Ok(column)), _) | (_, Some(Ok(column))) if spelt != "NULL" => column,
            (Some(Err(error)), _) => return Err(error),
            (_, Some(Err(why))) => {
                let span = sizes.last().map_or(name.span, |size| size.span);
                return Err(Diagnostic::error(code::SYNTAX, span, why));
            }
            _ => return Err(unknown(name, dialect)),
        }
    };
    Ok(if dialect == Dialect::Cql { column.unrefined() } else { column })
}

fn of_cql(spelt: &str, TypeName { sizes, .. }: &TypeName) -> Option<Result<Column>> {
    let spelt = if matches!(spelt, "DEC" | "NUMERIC") { "DECIMAL" } else { spelt };
    let &(_, ty) = TYPES.iter().find(|(it, _)| *it == spelt)?;
    let refuse = |span, message: String| Diagnostic::error(code::SYNTAX, span, message);
    let scale = match (spelt, &sizes[..]) {
        (_, []) | ("VARCHAR" | "VARBINARY", [_]) => Ok(None),
        ("DECIMAL", [_]) => Ok(Some(0)),
        ("DECIMAL", [precision, scale]) if scale.value > precision.value.min(MAX_SCALE) => {
            let message =
                format!("a scale can be neither above the precision nor above {MAX_SCALE}");
            Err(refuse(scale.span, message))
        }
        ("DECIMAL", [_, scale]) => Ok(Some(scale.value as u32)),
        (_, [.., extra]) => Err(refuse(extra.span, format!("{spelt} does not take this size"))),
    };
    Some(scale.map(|scale| Column { scale, ..ty.into() }))
}

fn unknown(name: &Name, dialect: Dialect) -> Diagnostic {
    let all: Vec<&str> = type_names().collect();
    let scalars = match dialect {
        Dialect::Cql => all[..11].join(", "),
        Dialect::Sql => "TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL, BOOLEAN, STRING, \
                         BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ"
            .into(),
    };
    Diagnostic::error(code::SYNTAX, name.span, format!("there is no type `{name}`"))
        .help(format!("the types are {scalars}, ARRAY, MAP and ROW"))
        .suggest(&name.text, all)
}

/// Warns, once for a script, of a time that is declared finer than it is kept.
pub fn warn_of_precision(written: &TypeName, remarks: &mut Vec<Diagnostic>) {
    const MESSAGE: &str = "times are kept to the millisecond, so finer digits are always 0";
    written.parts.iter().for_each(|part| warn_of_precision(&part.ty, remarks));
    if let [digits] = written.sizes[..]
        && digits.value > 3
        && written.name.key().starts_with("time")
        && remarks.iter().all(|remark| remark.message != MESSAGE)
    {
        remarks.push(Diagnostic::warning(digits.span, MESSAGE).help("declare a precision of 3"));
    }
}

fn nested(name: &Name, parts: &[Parameter], dialect: Dialect) -> Result<Column> {
    let column = |Parameter { name, ty }: &Parameter| {
        Ok(resolve(ty, dialect)?.named(name.as_ref().map_or("", |name| &name.text)))
    };
    let columns: Vec<Column> = parts.iter().map(column).collect::<Result<_>>()?;
    let names: Vec<Name> = parts.iter().filter_map(|part| part.name.clone()).collect();
    check_unique(&names)?;
    let column: Column = match (&*name.key(), &columns[..], names.len()) {
        ("array", [element], 0) => Type::array(element.clone()).into(),
        ("map", [key, value], 0) => Type::map(key.clone(), value.clone()).into(),
        ("multiset", [element], 0) => {
            Column::refined(Type::map(element.clone(), Type::Int), Refinement::Multiset)
        }
        ("row", [_, ..], named) if named == columns.len() => Type::row(columns).into(),
        _ => {
            let message = "a nested type is ARRAY<type>, MAP<key, value> or ROW<name type, …>";
            return Err(Diagnostic::error(code::SYNTAX, name.span, message));
        }
    };
    checked(column.ty, name.span).map(|_| column)
}

pub fn checked(ty: Type, span: Span) -> Result<Type> {
    ty.check().map_err(|why| unsupported(span, why))
}

pub fn check_unique(names: &[Name]) -> Result<()> {
    let mut seen = HashSet::new();
    names.iter().find(|name| !seen.insert(name.key())).map_or(Ok(()), |name| {
        let message = format!("the name `{name}` is given twice");
        Err(Diagnostic::error(code::AMBIGUOUS_COLUMN, name.span, message))
    })
}

/// The columns of anything but an input or output stream, which alone can have METADATA.
pub fn columns(definitions: &[ColumnDef], dialect: Dialect) -> Result<Vec<Column>> {
    if let Some(metadata) = definitions.iter().find_map(|column| column.metadata.as_ref()) {
        let message = "only an input or output stream can have METADATA columns";
        return Err(unsupported(metadata.span, message));
    }
    endpoint_columns(definitions, dialect)
}

pub fn endpoint_columns(definitions: &[ColumnDef], dialect: Dialect) -> Result<Vec<Column>> {
    let mut seen = HashSet::new();
    let column = |ColumnDef { name, ty, .. }: &ColumnDef| {
        if !seen.insert(name.key()) {
            let message = format!("the column `{name}` is declared twice");
            return Err(Diagnostic::error(code::AMBIGUOUS_COLUMN, name.span, message));
        }
        check_width(seen.len(), name.span)?;
        Ok(resolve(ty, dialect)?.named(&name.text))
    };
    definitions.iter().map(column).collect()
}

pub fn check_width(columns: usize, span: Span) -> Result<()> {
    if columns <= MAX_COLUMNS {
        return Ok(());
    }
    let message = format!("a row is limited to {MAX_COLUMNS} columns");
    Err(unsupported(span, message))
}

/// The value of a number as the lexer found it, perhaps with a minus sign put before it.
pub fn number(written: &str, span: Span) -> Result<Value> {
    let text = written.to_ascii_lowercase();
    let digits = text.trim_end_matches(['l', 'f', 'b', 'd']);
    let whole = !digits.contains(['.', 'e']);
    let (ty, value) = match &text[digits.len()..] {
        "" if whole => {
            let int = digits.parse().map(Value::Int);
            (Type::Long, int.or_else(|_| digits.parse().map(Value::Long)).ok())
        }
        "l" => (Type::Long, digits.parse().map(Value::Long).ok()),
        "f" => (Type::Float, digits.parse().ok().filter(|x: &f32| x.is_finite()).map(Value::Float)),
        "bd" => (Type::Decimal, digits.parse().map(Value::Decimal).ok()),
        _ => (Type::Double, digits.parse().ok().filter(|x: &f64| x.is_finite()).map(Value::Double)),
    };
    value.ok_or_else(|| {
        let error =
            Diagnostic::error(code::SYNTAX, span, format!("this number does not fit a {ty}"));
        if ty == Type::Decimal { error } else { error.help("the suffix BD makes a DECIMAL") }
    })
}

/// Places a typing fault in the script.
pub fn at(span: Span) -> impl Fn(TypeError) -> Diagnostic {
    move |TypeError { code, message, help }| Diagnostic {
        help,
        ..Diagnostic::error(code, span, message)
    }
}
