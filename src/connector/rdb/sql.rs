//! The SQL that differs between databases. Values never appear in it, and names only in quotes.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::database::{Database, Failure};
use super::url::Product;
use crate::value::{Column, position_by_name};

pub fn quote(product: Product, name: &str) -> String {
    let mark = if product == Product::MySql { "`" } else { "\"" };
    format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
}

/// A table's name as the database would read it.
pub struct TableName {
    /// Any schema, and then the table, without quotes.
    pub parts: Vec<String>,
    pub sql: String,
}

impl TableName {
    /// Reads `table` or `schema.table`, whose parts may be quoted.
    pub fn new(product: Product, written: &str) -> TableName {
        static PART: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#""((?:[^"]|"")+)"|`([^`]+)`|[^.]+"#).expect("the pattern is valid")
        });
        let unquoted = |part: Captures| match part.get(1).or(part.get(2)) {
            Some(quoted) => quoted.as_str().replace("\"\"", "\""),
            None if product == Product::Postgres => part[0].to_ascii_lowercase(),
            None => part[0].into(),
        };
        TableName::of(product, PART.captures_iter(written.trim()).map(unquoted).collect())
    }

    pub fn of(product: Product, parts: Vec<String>) -> TableName {
        let quoted: Vec<_> = parts.iter().map(|part| quote(product, part)).collect();
        TableName { parts, sql: quoted.join(".") }
    }
}

/// The quoted names that the table has for these columns.
pub fn column_names(
    product: Product,
    database: &mut dyn Database,
    table: &TableName,
    columns: &[Column],
) -> Result<Vec<String>, Failure> {
    let layout = database.layout(table)?;
    let names = Vec::from_iter(layout.columns.iter().map(|(name, _)| name.as_str()));
    let name = |Column { name, .. }: &Column| {
        let lack =
            || format!("table {} has no column `{name}`; it has {}", table.sql, names.join(", "));
        let found =
            position_by_name(names.iter().copied(), name).ok_or_else(|| Failure::Fatal(lack()))?;
        Ok(quote(product, names[found]))
    };
    columns.iter().map(name).collect()
}

pub fn select(
    table: &TableName,
    names: &[String],
    conditions: impl Iterator<Item = String>,
) -> String {
    let conditions = Vec::from_iter(conditions).join(" AND ");
    let filter = if conditions.is_empty() { "" } else { " WHERE " };
    format!("SELECT {} FROM {}{filter}{conditions}", names.join(","), table.sql)
}

/// An INSERT of `rows` rows, which replaces those with the same `key`, if there is one.
pub fn insert(
    product: Product,
    table: &str,
    columns: &[String],
    key: &[usize],
    rows: usize,
) -> String {
    let names: Vec<_> = columns.iter().map(|name| quote(product, name)).collect();
    let row = format!("({})", vec!["?"; names.len()].join(","));
    let values = vec![row; rows].join(",");
    let insert = format!("INSERT INTO {table} ({}) VALUES {values}", names.join(","));
    if key.is_empty() {
        return insert;
    }
    let others = names.iter().enumerate().filter(|(i, _)| !key.contains(i));
    let key: Vec<_> = key.iter().map(|&i| names[i].as_str()).collect();
    let updates = others.map(|(_, name)| match product {
        Product::MySql => format!("{name}=VALUES({name})"),
        _ => format!("{name}=excluded.{name}"),
    });
    let updates = updates.collect::<Vec<_>>().join(",");
    match (product, updates.as_str()) {
        (Product::MySql, "") => format!("{insert} ON DUPLICATE KEY UPDATE {0}={0}", key[0]),
        (Product::MySql, _) => format!("{insert} ON DUPLICATE KEY UPDATE {updates}"),
        (_, "") => format!("{insert} ON CONFLICT ({}) DO NOTHING", key.join(",")),
        _ => format!("{insert} ON CONFLICT ({}) DO UPDATE SET {updates}", key.join(",")),
    }
}

/// A DELETE of `rows` rows, by the columns of their key.
pub fn delete(product: Product, table: &str, key: &[&str], rows: usize) -> String {
    let condition = match key {
        [column] => format!("{} IN ({})", quote(product, column), vec!["?"; rows].join(",")),
        // Not every version finds the rows of `(a, b) IN (…)` by the index.
        _ => {
            let equal = Vec::from_iter(key.iter().map(|it| format!("{}=?", quote(product, it))));
            vec![format!("({})", equal.join(" AND ")); rows].join(" OR ")
        }
    };
    format!("DELETE FROM {table} WHERE {condition}")
}

/// Writes each `?` as PostgreSQL's `$n`, but not in strings, quoted names or comments. As in
/// JDBC, `??` stands for the operator `?`.
pub fn number_parameters(sql: &str) -> String {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r#"(?sx) \b[eE]'(?:[^'\\]|\\.|'')*' | '[^']*' | "[^"]*" | --[^\n]* | /\*.*?\*/
            | \$\$.*?\$\$ | \?\??"#;
        Regex::new(pattern).expect("the pattern is valid")
    });
    let mut count = 0;
    let numbered = TOKEN.replace_all(sql, |token: &Captures| match &token[0] {
        "?" => {
            count += 1;
            format!("${count}")
        }
        "??" => "?".into(),
        other => other.into(),
    });
    numbered.into_owned()
}
