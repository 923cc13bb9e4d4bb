//! The properties of KafkaInput and KafkaOutput.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};

use super::client::{Client, PREFIX, SEE_THE_MANUAL};
use super::message::{METADATA, Parts, headers_type, pick};
use super::start::{Reset, Rules, StartFrom};
use super::{key, transactions, trial};
use crate::code;
use crate::connector::transactional::{DELIVERY_PROPERTY, check_delivery};
use crate::connector::{Connector, Place, Role, SOURCE_PROPERTIES, Traits, Use};
use crate::format::Direction;
use crate::properties::{Configured, Definition, Kind, Property, Review, whole_match};
use crate::value::{Column, RowKind, Type, Value, Zone};

const SHARED: &[Property] = &[
    Property::new("brokers", Kind::Text),
    Property::new(PREFIX, Kind::Family),
    Property::new("key", Kind::Text),
    Property::new(key::SERDE, Kind::Text),
    Property::new(key::PREFIX, Kind::Family),
    Property::new("zookeepers", Kind::Unused),
    Property::new("zkSessionTimeout", Kind::Unused),
    Property::new("zkSyncTime", Kind::Unused),
    Property::new("messageSerializerClass", Kind::Unused),
];

const TOPIC: Property = Property::new("topic", Kind::Checked(check_topics));

const READING: &[Property] = &[
    TOPIC,
    Property::new("topicPattern", Kind::Checked(|pattern| whole_match(pattern).map(drop))),
    Property::new("groupId", Kind::Text),
    Property::new("fromBeginning", Kind::Bool).long("operator.kafka.read.frombeginning"),
    Property::new("startFrom", Kind::Checked(|text| start_from(text, &Zone::utc()).map(drop))),
    Property::new("startOffsets", Kind::Checked(|list| offsets(list).map(drop))),
    Property::new("bounded", Kind::Bool),
    Property::new("endTime", Kind::Int(0, i64::MAX)),
    Property::new("endOffsets", Kind::Checked(|list| offsets(list).map(drop))),
    Property::new("skipTombstones", Kind::Bool),
];

const WRITING: &[Property] = &[
    TOPIC.required(),
    Property::new("tombstones", Kind::Bool),
    Property::new(METADATA, Kind::Family),
    DELIVERY_PROPERTY,
    Property::new(transactions::PREFIX, Kind::Checked(transactions::check_prefix)),
];

pub static INPUT: Connector = Connector {
    definition: Definition {
        name: "KafkaInput",
        class: Some("operator.inputstream.KafkaSourceOp"),
        prefix: "operator.kafka.",
        properties: &[SHARED, READING, SOURCE_PROPERTIES],
    },
    used_as: Use::Source,
    metadata: &[
        "key",
        "timestamp",
        "topic",
        "partition",
        "offset",
        "header.",
        "headers",
        "leader-epoch",
        "timestamp-type",
    ],
    check,
    traits: |values| Traits { rewinds: true, finite: values.flag("bounded"), ..Traits::default() },
};

pub static OUTPUT: Connector = Connector {
    check,
    ..Connector::new(
        Use::Sink,
        Definition {
            name: "KafkaOutput",
            class: Some("operator.outputstream.KafkaFunctionOp"),
            prefix: "operator.kafka.",
            properties: &[SHARED, WRITING],
        },
    )
};

fn check(review: &mut Review, role: Role) {
    let (client, mut remarks) = Client::translate(review.configured());
    if matches!(role, Role::Sink { .. }) && check_delivery(review, transactions::PREFIX) {
        remarks.extend(transactions::check_client(&client).err());
    }
    if !remarks.iter().any(|remark| remark.refused) {
        remarks.extend(client.kerberos.as_ref().and_then(|login| login.check().err()));
        if let Err(reason) = trial::run(&client, matches!(role, Role::Sink { .. })) {
            let message = format!("the Kafka client refuses these settings: {reason}");
            review.error(code::UNSUPPORTED, "", message).help = Some(SEE_THE_MANUAL.into());
        }
    }
    if client.brokers().is_empty() {
        review.warn("", "there are no `brokers`, so this stream cannot run").help =
            Some("add brokers = \"host:9092\"; Kafka is no longer found through ZooKeeper".into());
    }
    for remark in remarks {
        let key = format!("{PREFIX}{}", remark.key);
        let problem = review.warn(&key, remark.message);
        problem.code = remark.refused.then_some(code::UNSUPPORTED);
        problem.help = remark.help;
    }
    match role {
        Role::Source { columns, metadata, .. } => {
            check_source(review);
            for (column, item) in metadata.iter().filter_map(|(i, m)| Some((columns.get(*i)?, m))) {
                check_metadata(review, column, item);
            }
            let keys = metadata.iter().filter(|(_, item)| item.eq_ignore_ascii_case("key"));
            let keys: Vec<_> = keys.filter_map(|(place, _)| columns.get(*place).cloned()).collect();
            match review.values().text("key").map(|list| key::columns(list, columns)) {
                Some(_) if !RowKind::ends(columns) => {
                    let message = "an input reads a key into the columns that have METADATA 'key'";
                    review.error(code::UNSUPPORTED, "key", message);
                }
                Some(Err(why)) => _ = review.error(code::PROPERTY_RANGE, "key", why),
                Some(Ok(places)) => key::check(review, Direction::Input, &pick(columns, &places)),
                None => key::check(review, Direction::Input, &keys),
            }
        }
        Role::Sink { columns, .. } => check_sink(review, columns),
        Role::Lookup { .. } => {}
    }
}

fn check_source(review: &mut Review) {
    let values = review.values();
    let has_one_topic =
        values.is_set("topic") && values.text("topic").is_none_or(|it| topics(it).len() == 1);
    let of_one_topic =
        ["startOffsets", "endOffsets"].into_iter().find(|key| values.is_set(key) && !has_one_topic);
    let is_bounded = values.flag("bounded") || values.is_deferred("bounded");
    let of_bounded =
        ["endTime", "endOffsets"].into_iter().find(|key| values.is_set(key) && !is_bounded);
    match (values.is_set("topic"), values.is_set("topicPattern")) {
        (false, false) => {
            review
                .error(code::PROPERTY_MISSING, "", "KafkaInput needs the property `topic`")
                .help = Some("add PROPERTIES (topic = \"…\")".into());
        }
        (true, true) => {
            _ = review.error(
                code::UNSUPPORTED,
                "topicPattern",
                "give either `topic` or `topicPattern`",
            )
        }
        _ if let Some(key) = of_one_topic => {
            _ = review.error(code::UNSUPPORTED, key, format!("`{key}` needs a single topic"))
        }
        _ if let Some(key) = of_bounded => {
            _ = review.error(code::PROPERTY_MISSING, key, format!("`{key}` needs `bounded`"))
        }
        _ => {}
    }
}

/// Reads `partition:0,offset:42;partition:1,offset:300`.
fn offsets(list: &str) -> Result<BTreeMap<i32, i64>, String> {
    let entry = |entry: &str| {
        let (partition, offset) = entry.strip_prefix("partition:")?.split_once(",offset:")?;
        Some((partition.parse().ok()?, offset.parse().ok().filter(|offset| *offset >= 0)?))
    };
    let entries: Option<_> = list.replace(' ', "").split_terminator(';').map(entry).collect();
    entries.ok_or_else(|| "it must be like partition:0,offset:42;partition:1,offset:300".into())
}

fn check_metadata(review: &mut Review, column: &Column, item: &str) {
    let types: &[Type] = match item.to_lowercase().as_str() {
        "timestamp" => &[Type::Timestamp, Type::Long, Type::Date, Type::String],
        "topic" | "timestamp-type" => &[Type::String],
        "headers" => &[headers_type()],
        "partition" | "offset" | "leader-epoch" => &[Type::Long, Type::Int, Type::String],
        _ => return,
    };
    if !types.contains(&column.ty) {
        let Column { name, ty, .. } = column;
        let message = format!("METADATA '{item}' is a {}, but `{name}` is {ty}", types[0]);
        review.error(code::PROPERTY_TYPE, "", message);
    }
}

fn check_sink(review: &mut Review, columns: &[Column]) {
    let values = review.values();
    let several = values.text("topic").is_some_and(|topics| topics.contains(','));
    let parts = Parts::new(values, review.configured(), columns);
    let keyless = values.flag("tombstones")
        && !values.is_set("key")
        && parts.as_ref().is_ok_and(|parts| parts.key.is_empty());
    let is_deferred = values.is_deferred("key");
    match parts {
        Err((property, why)) => _ = review.error(code::PROPERTY_RANGE, &property, why),
        Ok(_) if is_deferred && review.values().is_set(key::SERDE) => {
            review.error(code::UNSUPPORTED, "key", "with `key.serde`, `key` cannot be ${env:…}");
        }
        Ok(parts) => key::check(review, Direction::Output, &pick(columns, &parts.key)),
    }
    if several {
        review.error(code::PROPERTY_RANGE, "topic", "an output has one topic");
    }
    if keyless {
        review.error(code::PROPERTY_MISSING, "tombstones", "`tombstones` needs a `key`");
    }
}

fn check_topics(list: &str) -> Result<(), String> {
    let legal = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let names = topics(list);
    match names.iter().find(|name| name.len() > 249 || !name.chars().all(legal)) {
        None if names.is_empty() => Err("it names no topic".into()),
        None => Ok(()),
        Some(name) => Err(format!(
            "`{name}` is not a topic's name, which has up to 249 letters, digits, `.`, `_` and `-`"
        )),
    }
}

/// The topics of a list, each once.
pub(super) fn topics(list: &str) -> Vec<String> {
    let names = list.split(',').map(str::trim).filter(|name| !name.is_empty());
    let mut names: Vec<_> = names.map(String::from).collect();
    names.sort();
    names.dedup();
    names
}

/// `KafkaLag` in the shim tells Storm UI the same default.
pub(super) fn group(client: &Client, application: &str, component: &str) -> String {
    let given = client.get("group.id").filter(|group| !group.is_empty());
    given.map_or_else(|| format!("stormcql.{application}.{component}"), String::from)
}

fn start_from(text: &str, zone: &Zone) -> Result<StartFrom, String> {
    match text.trim().to_lowercase().as_str() {
        "earliest" => Ok(StartFrom::Earliest),
        "latest" => Ok(StartFrom::Latest),
        _ => match Value::try_parse(text.as_bytes(), Type::Timestamp, zone) {
            Some(Value::Timestamp(millis)) => Ok(StartFrom::Time(millis)),
            _ => Err("it must be earliest, latest, or a time such as 2024-02-09 07:00:00".into()),
        },
    }
}

pub(super) fn rules(connector: &Configured, client: &Client, place: &Place) -> Result<Rules> {
    let values = INPUT.definition.open(connector)?;
    let start = values.text("startFrom").map(|text| start_from(text, &place.zone));
    let bounded = values.flag("bounded");
    let beginning_or_end = |earliest| if earliest { Reset::Earliest } else { Reset::Latest };
    let reset = match client.reset {
        _ if values.is_set("fromBeginning") => beginning_or_end(values.flag("fromBeginning")),
        Some(reset) => reset,
        // From the end to the end would be nothing.
        None => beginning_or_end(bounded),
    };
    Ok(Rules {
        run: place.run.clone(),
        component: place.component.clone(),
        start_from: start.transpose().map_err(|why| anyhow!("`startFrom`: {why}"))?,
        reset,
        strict: client.reset == Some(Reset::Fail),
        bounded,
        start_offsets: offsets(values.text("startOffsets").unwrap_or("")).unwrap_or_default(),
        end_offsets: offsets(values.text("endOffsets").unwrap_or("")).unwrap_or_default(),
        end_time: values.int("endTime"),
    })
}
