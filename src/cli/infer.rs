//! `stormcql infer`: a CREATE INPUT STREAM or CREATE TABLE statement that reads a sample file.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};

use super::script;
use crate::connector::{FOLDER_ITEM, Folder, open_sample, unpacked, unpacked_file};
use crate::format::infer::{Field, Inferred, infer};
use crate::properties::Configured;
use crate::storage::Address;
use crate::syntax::ast::Dialect;
use crate::syntax::{self, Token};
use crate::value::{Column, Type, position_by_name, printable};

/// So much of a text file is looked at. It is also the default of `maxRecordSize`.
const SAMPLE_BYTES: usize = 16 << 20;

pub fn statement(path: &Path, dialect: Dialect) -> Result<String> {
    let what = if dialect == Dialect::Sql { "table" } else { "stream" };
    let failure = || format!("cannot infer a {what} from {}", printable(path.display()));
    let text =
        sample(path).and_then(|inferred| write(path, inferred, dialect)).with_context(failure)?;
    let compiled = script::compile_quietly(
        "inferred",
        &format!("{text}SELECT 1 FROM {};", stream_name(path)),
        &[],
        &Default::default(),
    );
    compiled.map(|_| text).map_err(|refusal| anyhow!("{refusal}")).with_context(failure)
}

fn sample(path: &Path) -> Result<Inferred> {
    let file = open_sample(path)?.context("it is not a file; name one of the files to be read")?;
    let mut start = Vec::new();
    unpacked(file.reopen(path)?, path)?.take(SAMPLE_BYTES as u64 + 1).read_to_end(&mut start)?;
    infer(&start, start.len() <= SAMPLE_BYTES, || unpacked_file(file, path))
}

fn write(
    path: &Path,
    Inferred { serde, mut fields, notes }: Inferred,
    dialect: Dialect,
) -> Result<String> {
    let in_file = fields.len();
    let mut of_folders = Vec::new();
    for Folder { name, value } in Folder::all_of(path) {
        let names = fields.iter().chain(&of_folders).map(|field| &*field.name);
        if position_by_name(names, &name).is_none() {
            let value = value.unwrap_or_default();
            of_folders.push(Field::of_text(&name, &String::from_utf8_lossy(&value)));
        }
    }
    fields.extend(of_folders.into_iter().rev());

    let mut text = String::from_iter(notes.iter().map(|note| format!("-- {}\n", printable(note))));
    let is_table = dialect == Dialect::Sql;
    let kind = if is_table { "TABLE" } else { "INPUT STREAM" };
    text += &format!("CREATE {kind} {} (\n", stream_name(path));
    let folders = Vec::from_iter(fields[in_file..].iter().map(|field| name(&field.name)));
    let has_times = fields.iter().flat_map(|field| &field.column).any(has_time);
    let last = fields.iter().rposition(|field| field.column.is_some());
    for (at, Field { name: key, column, notes }) in fields.into_iter().enumerate() {
        let notes = printable(Vec::from_iter(notes).join("; "));
        let Some(column) = column else {
            text += &format!("    -- `{}` is left out: {notes}\n", printable(key));
            continue;
        };
        text += &format!("    {} {}", name(&key), type_of(&column, dialect));
        if at >= in_file && !is_table {
            text += &format!(" METADATA {}", string(&format!("{FOLDER_ITEM}{key}")));
        }
        text += if Some(at) == last { "" } else { "," };
        text += &if notes.is_empty() { "\n".into() } else { format!(" -- {notes}\n") };
    }
    if is_table {
        return Ok(text + &table_options(path, &serde, &folders, has_times)?);
    }
    text += &format!(") SERDE {}", serde.name);
    let properties =
        Vec::from_iter(serde.properties.iter().map(|(key, value)| property(key, value)));
    match properties.join(", ") {
        line if line.is_empty() => {}
        line if line.len() < 80 => text += &format!(" PROPERTIES ({line})"),
        _ => text += &format!(" PROPERTIES (\n    {}\n)", properties.join(",\n    ")),
    }
    Ok(format!("{text}\nSOURCE FileInput PROPERTIES (path = {});\n", string(&literal_path(path)?)))
}

/// What follows a table's columns.
fn table_options(
    path: &Path,
    serde: &Configured,
    folders: &[String],
    has_times: bool,
) -> Result<String> {
    let flinks = serde.name.trim_end_matches("SerDe").to_lowercase();
    // Flink's formats of text take a time in one spelling, and the sample may have any.
    let is_text = ["csv", "json"].contains(&&*flinks);
    let format = if is_text && has_times { &serde.name } else { &flinks };
    let own =
        serde.properties.iter().map(|(key, value)| (format!("{format}.{key}"), value.clone()));
    let first = [
        ("connector", "filesystem".into()),
        ("path", literal_path(path)?),
        ("format", format.clone()),
    ];
    let options = first.into_iter().map(|(key, value)| (key.to_string(), value)).chain(own);
    let lines =
        options.map(|(key, value)| format!("    {} = {}", sql_string(&key), sql_string(&value)));
    let partitioned = match folders {
        [] => String::new(),
        _ => format!(" PARTITIONED BY ({})", folders.join(", ")),
    };
    Ok(format!("){partitioned} WITH (\n{}\n);\n", Vec::from_iter(lines).join(",\n")))
}

fn has_time(column: &Column) -> bool {
    match column.ty {
        Type::Array(parts) => parts.iter().any(has_time),
        Type::Map(parts) => parts.iter().any(has_time),
        Type::Row(parts) => parts.iter().any(has_time),
        ty => matches!(ty, Type::Time | Type::Timestamp),
    }
}

fn sql_string(text: &str) -> String {
    let text = text.replace('\'', "''");
    if !text.contains(char::is_control) {
        return format!("'{text}'");
    }
    let escape = |c: char| match c {
        _ if c.is_control() || c == '\\' => format!("\\{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("U&'{}'", String::from_iter(text.chars().map(escape)))
}

fn property(key: &str, value: &str) -> String {
    let is_bare = ["header", "multiline", "skipLines"].contains(&key);
    let key = if key.contains('.') { string(key) } else { key.into() };
    format!("{key} = {}", if is_bare { value.into() } else { string(value) })
}

/// A `path` that means just this file. A URL hides what would be filled in, or taken for a scheme.
fn literal_path(path: &Path) -> Result<String> {
    const ESCAPED: &AsciiSet =
        &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'=');
    let text = path.to_str().context("its path is not UTF-8")?;
    if Address::remote(text).is_some() {
        ensure!(!text.contains("${"), "its path has `${{`, which a script would fill in");
        return Ok(text.into());
    }
    if !text.contains("${") && !text.contains(":/") && !text.starts_with('~') && text.trim() == text
    {
        return Ok(text.into());
    }
    let absolute = std::path::absolute(path)?;
    Ok(format!("file://{}", percent_encode(absolute.as_os_str().as_encoded_bytes(), ESCAPED)))
}

fn string(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        '\t' => "\\t".into(),
        _ if c.is_control() => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", String::from_iter(text.chars().map(escape)))
}

/// The token that the text is, if it is just one.
fn token(text: &str) -> Option<Token> {
    let (token, span) = syntax::tokens(Dialect::Cql, text, 0).next()?;
    (span.start == 0 && span.end == text.len()).then_some(token)
}

fn name(text: &str) -> String {
    let is_bare = match token(text) {
        Some(Token::Word) => true,
        // Most keywords can be names.
        Some(Token::Keyword(_)) => {
            let uses = format!("CREATE STREAM s ({text} ROW<{text} INT>); SELECT {text} FROM s");
            syntax::parse(&uses, &mut Vec::new()).is_ok()
        }
        _ => false,
    };
    if is_bare { text.into() } else { format!("`{}`", text.replace('`', "``")) }
}

fn stream_name(path: &Path) -> String {
    let file = path.file_name().unwrap_or_default().to_string_lossy();
    let words = file.split('.').next().unwrap_or_default().split(|c: char| !c.is_alphanumeric());
    let stem = Vec::from_iter(words.filter(|word| !word.is_empty())).join("_");
    if token(&stem) == Some(Token::Word) { stem } else { "records".into() }
}

fn type_of(part: &Column, dialect: Dialect) -> String {
    let type_of = |part| type_of(part, dialect);
    let is_sql = dialect == Dialect::Sql;
    match (part.ty, part.scale) {
        (Type::Array([element]), _) => format!("ARRAY<{}>", type_of(element)),
        (Type::Map([key, value]), _) => format!("MAP<{}, {}>", type_of(key), type_of(value)),
        (Type::Row(fields), _) => {
            let fields = fields.iter().map(|it| format!("{} {}", name(&it.name), type_of(it)));
            format!("ROW<{}>", Vec::from_iter(fields).join(", "))
        }
        (_, Some(scale)) => format!("DECIMAL({}, {scale})", scale.max(38)),
        (Type::Long, _) if is_sql => "BIGINT".into(),
        (Type::Timestamp, _) if is_sql => "TIMESTAMP_LTZ(3)".into(),
        (Type::Decimal, None) if is_sql => "DECIMAL(38, 18)".into(),
        (ty, None) => ty.to_string(),
    }
}
