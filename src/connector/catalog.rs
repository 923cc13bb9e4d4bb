//! The connectors that exist, and checking a SOURCE or SINK clause against them.

use super::{
    Role, SOURCE_PROPERTIES, Traits, console, file, kafka, null, options, random, rdb, tcp, tuples,
};
use crate::code;
use crate::format;
use crate::properties::{
    Configured, Definition, Kind, Problem, Property, Review, Values, Written, unknown_name,
};

pub struct Connector {
    pub definition: Definition,
    pub used_as: Use,
    /// What its METADATA columns may read. One that ends in a dot takes a name after it.
    pub metadata: &'static [&'static str],
    /// Checks what the table cannot. It is called only if the table found no error.
    pub check: fn(&mut Review, Role),
    pub traits: fn(&Values) -> Traits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Use {
    Source,
    Sink,
    Lookup,
}

impl Use {
    fn noun(self) -> &'static str {
        match self {
            Use::Source => "source",
            Use::Sink => "sink",
            Use::Lookup => "data source",
        }
    }
}

impl Connector {
    /// One with no traits, no metadata and no checks beyond its table.
    pub const fn new(used_as: Use, definition: Definition) -> Connector {
        Connector {
            definition,
            used_as,
            metadata: &[],
            check: |_, _| {},
            traits: |_| Traits::default(),
        }
    }
}

const USER_CLASS: &[Property] =
    &[Property::new("class", Kind::Text), Property::new("factory", Kind::Text)];
/// The factory gets whatever else is written.
const ANY_OTHER: &[Property] = &[Property::new("", Kind::Family)];

static STORM_SPOUT: Connector = Connector {
    // It goes back by being told that its tuples have failed.
    traits: |_| Traits { typed: true, rewinds: true, ..Traits::default() },
    ..storm_component(
        Use::Source,
        "StormSpout",
        "operator.stormspout.",
        &[USER_CLASS, SOURCE_PROPERTIES, ANY_OTHER],
    )
};
static STORM_BOLT: Connector =
    storm_component(Use::Sink, "StormBolt", "operator.stormbolt.", &[USER_CLASS, ANY_OTHER]);

const fn storm_component(
    used_as: Use,
    name: &'static str,
    prefix: &'static str,
    properties: &'static [&'static [Property]],
) -> Connector {
    Connector {
        check: |review, _| {
            if review.values().is_set("class") == review.values().is_set("factory") {
                review.error(code::PROPERTY_MISSING, "factory", "give either `class` or `factory`");
            }
        },
        traits: |_| Traits { typed: true, ..Traits::default() },
        ..Connector::new(used_as, Definition { name, class: None, prefix, properties })
    }
}

static ALL: &[&Connector] = &[
    &random::RANDOM,
    &file::INPUT,
    &file::OUTPUT,
    &file::LOOKUP,
    &null::OUTPUT,
    &console::INPUT,
    &console::OUTPUT,
    &kafka::properties::INPUT,
    &kafka::properties::OUTPUT,
    &tcp::properties::CLIENT_INPUT,
    &tcp::properties::CLIENT_OUTPUT,
    &tcp::properties::SERVER_INPUT,
    &rdb::properties::INPUT,
    &rdb::properties::LOOKUP,
    &rdb::properties::OUTPUT,
    &STORM_SPOUT,
    &STORM_BOLT,
    &tuples::INPUT,
    &tuples::OUTPUT,
];

fn find(name: &str) -> Option<&'static Connector> {
    ALL.iter().copied().find(|connector| connector.definition.is_named(name))
}

pub fn definitions() -> impl Iterator<Item = &'static Definition> {
    ALL.iter().map(|connector| &connector.definition)
}

pub fn traits(connector: &Configured) -> Traits {
    let found = find(&connector.name);
    found.map(|found| (found.traits)(&found.definition.known(connector))).unwrap_or_default()
}

/// Checks a SOURCE or SINK clause. Opens no connection.
pub fn configure(written: &Written, role: Role) -> (Configured, Vec<Problem>) {
    let (wanted, for_class) = match role {
        Role::Source { .. } => (
            Use::Source,
            "StreamCQL's own input operators cannot run here: wrap the class in a Storm spout, and name that in SOURCE StormSpout PROPERTIES (class = \"…\")",
        ),
        Role::Sink { .. } => (
            Use::Sink,
            "StreamCQL's own output operators cannot run here: wrap the class in a Storm bolt, and name that in SINK StormBolt PROPERTIES (class = \"…\")",
        ),
        Role::Lookup { .. } => (
            Use::Lookup,
            "StreamCQL's own data sources cannot run here: use RDBDataSource, or look the value up in a function (CREATE FUNCTION)",
        ),
    };
    let fitting = ALL.iter().filter(|connector| connector.used_as == wanted);
    let names: Vec<_> = fitting.clone().map(|connector| connector.definition.name).collect();
    // A source and a sink may share a name.
    let own = fitting.copied().find(|connector| connector.definition.is_named(written.name));
    let Some(connector) = own.or_else(|| find(written.name)) else {
        return unknown_name(wanted.noun(), written.name, &names, for_class);
    };
    let name = connector.definition.name;
    if connector.used_as != wanted {
        let problem = Problem {
            code: Some(code::WRONG_ROLE),
            property: None,
            message: format!("{name} is a {}, not a {}", connector.used_as.noun(), wanted.noun()),
            help: Some(format!("the {}s are {}", wanted.noun(), names.join(", "))),
        };
        return (Configured::new(name, &[]), vec![problem]);
    }
    let mut review = Review::new(&connector.definition, written);
    if let Role::Source { metadata, .. } = role {
        options::check(&mut review);
        for (_, item) in metadata {
            check_metadata(&mut review, connector, item);
        }
    }
    if !review.has_errors() {
        (connector.check)(&mut review, role);
        check_framing(&mut review, connector, role);
    }
    review.finish()
}

/// Refuses a SerDe whose records the connector cannot carry.
fn check_framing(review: &mut Review, connector: &Connector, role: Role) {
    let (Role::Source { serde, .. } | Role::Sink { serde, .. }) = role else { return };
    let frames = connector.definition.name.starts_with("Kafka")
        || connector.used_as == Use::Source && review.configured().get("packageLength").is_some();
    let has_bytes = connector.definition.name != random::RANDOM.definition.name
        && !(connector.traits)(&review.values()).typed;
    let is_file = connector.definition.name.starts_with("File");
    let (is_avro, is_sink) = (format::avro::is_avro(serde), connector.used_as == Use::Sink);
    if format::registry::is_used(serde) && has_bytes && !frames {
        review.error(code::UNSUPPORTED, "", format::NOT_A_STREAM).help =
            Some("leave `registry.url` out".into());
    } else if is_avro && has_bytes && is_sink && !frames && !is_file {
        review.error(code::UNSUPPORTED, "", format::avro::ONLY_FILES).help =
            Some("use SERDE JsonSerDe or CsvSerDe here".into());
    } else if frames && format::avro::lacks_schema(serde) {
        review.error(code::PROPERTY_MISSING, "", format::avro::NO_SCHEMA);
    }
    if format::parquet::is_parquet(serde) && has_bytes && !is_file {
        review.error(code::UNSUPPORTED, "", format::parquet::ONLY_FILES);
    }
}

fn check_metadata(review: &mut Review, connector: &Connector, item: &str) {
    let lower = item.to_lowercase();
    let fits = |known: &&str| match known.ends_with('.') {
        true => lower.len() > known.len() && lower.starts_with(known),
        false => lower == *known,
    };
    if !connector.metadata.iter().any(fits) {
        let message = format!("{} has no METADATA '{item}'", connector.definition.name);
        let known = connector.metadata.join(", ");
        review.error(code::UNSUPPORTED, "", message).help =
            (!known.is_empty()).then(|| format!("it has {known}"));
    }
}
