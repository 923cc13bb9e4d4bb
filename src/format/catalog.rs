//! The SerDes that exist, with their properties.

use super::{
    Direction, avro, binary, changes, charset, json, parquet, pattern, print, protobuf, raw,
    style::STYLE,
};
use crate::code;
use crate::properties::{
    Configured, Definition, Kind, Problem, Property, Review, Written, unknown_name,
};
use crate::value::{Column, RowKind, TimePattern, Zone};

pub struct SerDe {
    pub definition: Definition,
    /// Checks what the table cannot. It is called only if the table found no error.
    pub check: fn(&mut Review, Direction, &[Column]),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Simple,
    Csv,
    KeyValue,
    Binary,
    Json,
    Avro,
    Regex,
    Parquet,
    Protobuf,
    Raw,
    Print,
}

impl Format {
    pub fn is_text(self) -> bool {
        !matches!(
            self,
            Format::Binary | Format::Avro | Format::Parquet | Format::Protobuf | Format::Raw
        )
    }
}

/// The properties that every SerDe has.
pub const COMMON: &[Property] = &[
    Property::new("timezoneForTimestamp", Kind::Checked(|name| Zone::named(name).map(drop)))
        .long("streaming.operator.timezone"),
    Property::new("timestampFormat", TIME_PATTERN),
    Property::new("dateFormat", TIME_PATTERN),
    Property::new("encoding", Kind::Checked(|name| charset::named(name).map(drop)))
        .default("UTF-8"),
    Property::new("maxRecordSize", Kind::Size(1 << 30)).default("16 MiB"),
];

/// Those of the SerDes in which every value is bare text.
const TEXT: &[Property] = &[
    Property::new("skipLines", Kind::Int(0, i64::MAX)),
    Property::new("decimalMark", Kind::Checked(check_mark)),
    Property::new("groupingMark", Kind::Checked(check_mark)),
];

/// Those of every SerDe whose records are text.
pub(super) const WORDS: &[Property] = &[
    Property::new("nullValue", Kind::Text),
    Property::new("trueValue", Kind::Text),
    Property::new("falseValue", Kind::Text),
    Property::new("nullOnError", Kind::Bool),
    Property::new("plainDecimals", Kind::Bool),
    STYLE,
];

pub(super) const ALLOW_SEPARATOR: &str = "allowSeparator";

const TIME_PATTERN: Kind = Kind::Checked(|pattern| TimePattern::new(pattern).map(drop));
const SEPARATOR: Property = Property::new("separator", Kind::Checked(check_separator)).default(",");
const DELIMITED: &[Property] = &[
    SEPARATOR,
    Property::new("header", Kind::Bool),
    Property::new("elementSeparator", Kind::Checked(check_separator)),
    Property::new("emptyIsNull", Kind::Bool),
    Property::new("comments", Kind::Bool),
    Property::new("trimSpaces", Kind::Bool),
    Property::new("extraFields", Kind::Bool),
    Property::new("missingFields", Kind::Bool),
];

static SIMPLE: SerDe = SerDe {
    definition: Definition {
        name: "SimpleSerDe",
        class: Some("serde.SimpleSerDe"),
        prefix: "serde.simpleserde.",
        properties: &[
            DELIMITED,
            &[Property::new(ALLOW_SEPARATOR, Kind::Bool)],
            TEXT,
            WORDS,
            COMMON,
        ],
    },
    check: |review, _, _| check_text(review),
};

static CSV: SerDe = SerDe {
    definition: Definition {
        name: "CsvSerDe",
        class: Some("serde.CSVSerDe"),
        prefix: "serde.csvserde.",
        properties: &[
            DELIMITED,
            &[
                Property::new("quote", Kind::Checked(check_escape)).default("\""),
                Property::new("escape", Kind::Checked(check_escape)),
                Property::new("escapeFormulas", Kind::Bool),
            ],
            TEXT,
            WORDS,
            COMMON,
        ],
    },
    check: |review, _, _| {
        check_text(review);
        for key in ["quote", "escape"] {
            if let Some(special) = review.values().text(key).and_then(|it| it.chars().next()) {
                check_separator_lacks(review, special);
            }
        }
    },
};

static KEY_VALUE: SerDe = SerDe {
    definition: Definition {
        name: "KeyValueSerDe",
        class: Some("serde.KeyValueSerDe"),
        prefix: "serde.keyvalueserde.",
        properties: &[&[SEPARATOR], TEXT, WORDS, COMMON],
    },
    check: |review, _, _| {
        check_text(review);
        check_separator_lacks(review, '=');
    },
};

static BINARY: SerDe = SerDe {
    definition: Definition {
        name: "BinarySerDe",
        class: Some("serde.BinarySerDe"),
        prefix: "serde.binaryserde.",
        properties: &[
            &[
                Property::new("attributesLength", Kind::Text).required(),
                Property::new("timeType", Kind::Choice(&["long", "string"])).default("long"),
                Property::new("decimalType", Kind::Choice(&["decimal", "string"]))
                    .default("decimal"),
            ],
            COMMON,
        ],
    },
    check: |review, _, columns| {
        let values = review.values();
        if !values.is_deferred("attributesLength")
            && let Err(why) = binary::slots(&values, columns)
        {
            review.error(code::PROPERTY_RANGE, "attributesLength", why);
        }
    },
};

pub(super) const JSON_PROPERTIES: &[Property] = &[
    Property::new("path.", Kind::Family),
    Property::new("multiline", Kind::Bool),
    Property::new("requireKeys", Kind::Bool),
    Property::new("omitNulls", Kind::Bool),
    Property::new("nullKeys", Kind::Choice(&["fail", "drop", "literal"])),
    Property::new("nullKeyText", Kind::Text).default("null"),
];

pub(super) static JSON: SerDe = SerDe {
    definition: Definition {
        name: "JsonSerDe",
        class: Some("serde.JsonSerDe"),
        prefix: "serde.jsonserde.",
        properties: &[JSON_PROPERTIES, WORDS, COMMON],
    },
    check: |review, direction, columns| {
        check_words(review);
        let path = review.values().family("path.").next().map(|(name, _)| format!("path.{name}"));
        if let (Some(key), Direction::Output) = (path, direction) {
            review.error(
                code::UNSUPPORTED,
                &key,
                "paths only apply to input: to write nested values, select a ROW, ARRAY or MAP",
            );
        } else if let Err((key, why)) = json::levels(&review.values(), columns) {
            review.error(code::PROPERTY_TYPE, &key, why);
        }
    },
};

static REGEX: SerDe = SerDe {
    definition: Definition {
        name: "RegexSerDe",
        class: Some("serde.RegexSerDe"),
        prefix: "serde.regexserde.",
        properties: &[&[Property::new("pattern", Kind::Text).required()], TEXT, WORDS, COMMON],
    },
    check: |review, _, columns| {
        check_text(review);
        let compiled = review.values().text("pattern").map(|text| pattern::compile(text, columns));
        if let Some(Err(why)) = compiled {
            review.error(code::PROPERTY_TYPE, "pattern", why);
        }
    },
};

static ALL: [(Format, &SerDe); 15] = [
    (Format::Simple, &SIMPLE),
    (Format::Csv, &CSV),
    (Format::KeyValue, &KEY_VALUE),
    (Format::Binary, &BINARY),
    (Format::Json, &JSON),
    (Format::Avro, &avro::properties::AVRO),
    (Format::Regex, &REGEX),
    (Format::Parquet, &parquet::PARQUET),
    (Format::Protobuf, &protobuf::PROTOBUF),
    (Format::Raw, &raw::RAW),
    (Format::Print, &print::PRINT),
    (Format::Json, &changes::DEBEZIUM_JSON),
    (Format::Avro, &changes::DEBEZIUM_AVRO),
    (Format::Json, &changes::CANAL_JSON),
    (Format::Json, &changes::MAXWELL_JSON),
];

fn check_separator(separator: &str) -> Result<(), String> {
    let fits = !separator.is_empty() && !separator.contains(['\n', '\r']);
    fits.then_some(()).ok_or("it must be at least one character, and no line end".into())
}

fn check_escape(escape: &str) -> Result<(), String> {
    let fits = matches!(escape.as_bytes(), [byte] if byte.is_ascii_punctuation());
    fits.then_some(()).ok_or("it must be one ASCII punctuation mark, such as \"\\\\\"".into())
}

fn check_mark(mark: &str) -> Result<(), String> {
    let fits = mark.chars().count() == 1
        && !mark.contains(|c: char| c.is_alphanumeric() || "+-".contains(c));
    fits.then_some(()).ok_or("it must be one character that is no digit, letter or sign".into())
}

fn check_separator_lacks(review: &mut Review, special: char) {
    if review.values().text("separator").is_some_and(|text| text.contains(special)) {
        review.error(
            code::PROPERTY_RANGE,
            "separator",
            format!("`separator` cannot hold {special} in this SerDe"),
        );
    }
}

fn check_text(review: &mut Review) {
    let values = review.values();
    let same_marks = values.text("groupingMark") == values.text("decimalMark").or(Some("."))
        && !values.is_deferred("decimalMark");
    if same_marks {
        review
            .error(
                code::PROPERTY_RANGE,
                "groupingMark",
                "`groupingMark` must differ from `decimalMark`",
            )
            .help = Some("for numbers such as 1.234,5 also set decimalMark = \",\"".into());
    }
    check_words(review);
}

fn check_words(review: &mut Review) {
    let values = review.values();
    let words = ["trueValue", "falseValue"].map(|key| values.text(key).map(str::to_lowercase));
    if words[0].is_some() && words[0] == words[1] {
        review.error(
            code::PROPERTY_RANGE,
            "falseValue",
            "`falseValue` must differ from `trueValue`",
        );
    }
}

fn doubt_time_patterns(review: &mut Review, direction: Direction) {
    for key in ["timestampFormat", "dateFormat"] {
        let pattern = review.values().text(key).and_then(|text| TimePattern::new(text).ok());
        let written = pattern.as_ref().filter(|_| direction == Direction::Output);
        let doubt = pattern.as_ref().and_then(TimePattern::doubt);
        if let Some(doubt) = doubt.or_else(|| written?.doubt_in_writing()) {
            review.warn(key, format!("`{key}` {doubt}"));
        }
    }
}

pub(super) fn find(name: &str) -> Option<(Format, &'static SerDe)> {
    ALL.into_iter().find(|(_, serde)| serde.definition.is_named(name))
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    ALL.iter().map(|(_, serde)| &serde.definition)
}

/// Checks a SERDE clause against the columns that it is to read or write. Opens no connection.
pub fn configure(
    written: &Written,
    direction: Direction,
    columns: &[Column],
) -> (Configured, Vec<Problem>) {
    let Some((format, serde)) = find(written.name) else {
        let names: Vec<_> = definitions().map(|definition| definition.name).collect();
        let instead = "a SerDe class of your own cannot run here: use JsonSerDe, or RegexSerDe, \
            which can also hand the whole line to a function of yours (CREATE FUNCTION)";
        return unknown_name("SerDe", written.name, &names, instead);
    };
    let mut review = Review::new(&serde.definition, written);
    if direction == Direction::Output && format == Format::Regex {
        review.error(code::WRONG_ROLE, "", "RegexSerDe can only read");
    } else if direction == Direction::Input && format == Format::Print {
        review.error(code::WRONG_ROLE, "", "PrintSerDe can only write");
    }
    let has_kind = RowKind::ends(columns) && changes::Envelope::of(written.name).is_none();
    let columns = RowKind::strip(columns, has_kind);
    if !review.has_errors() {
        (serde.check)(&mut review, direction, columns);
        doubt_time_patterns(&mut review, direction);
    }
    review.finish()
}

/// For rows that people read: a value with the separator in it is better seen than withheld.
pub fn for_display(serde: &mut Configured) {
    if serde.name == SIMPLE.definition.name {
        serde.properties.entry(ALLOW_SEPARATOR.into()).or_insert("true".into());
    }
}

/// How a table's rows are shown, where no format is named.
pub fn shown() -> Configured {
    Configured::new(SIMPLE.definition.name, &[(ALLOW_SEPARATOR, "true"), (STYLE.key, "display")])
}

/// Whether the SerDe writes values as the query made them, whatever types the output declares.
pub fn writes_any_type(serde: &Configured) -> bool {
    matches!(find(&serde.name), Some((Format::Simple | Format::Csv | Format::KeyValue, _)))
}
