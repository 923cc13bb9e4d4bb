//! Records that name their schema in a Confluent-style registry.

mod client;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use apache_avro::Uuid;
use smol_str::SmolStr;

use super::{Envelope, Side};
use crate::properties::{Configured, Kind, Property};
use client::SchemaId;
pub use client::{Registry, Source, context_of};

/// Confluent's framing: this byte, the schema's id in four more, and then the record.
pub const MAGIC: u8 = 0;

/// In a header that names the schema, the byte before a GUID.
const GUID_MAGIC: u8 = 1;

/// The most schema ids to remember. Records of another format seem to name any id.
const MAX_PLANS: usize = 1000;

/// How long to believe that the registry has no such id: a replica may lag behind its leader.
const REFUSAL_LASTS: Duration = Duration::from_secs(10);

pub const PROPERTIES: &[Property] = &[
    Property::new("registry.url", Kind::Checked(|list| client::parse_urls(list).map(drop))),
    Property::new("registry.user", Kind::Text),
    Property::new("registry.password", Kind::Text),
    Property::new("registry.subject", Kind::Text),
    Property::new("registry.caFile", Kind::Text),
];

pub fn is_used(serde: &Configured) -> bool {
    serde.get("registry.url").is_some()
}

/// Confluent's default subject.
fn subject_of(topic: &str, side: Side) -> String {
    format!("{topic}-{}", if side == Side::Key { "key" } else { "value" })
}

/// The SerDe for writing to a Kafka topic.
pub fn for_topic(serde: &Configured, topic: &str, side: Side) -> Configured {
    let mut serde = serde.clone();
    if is_used(&serde) {
        serde.properties.entry("registry.subject".into()).or_insert(subject_of(topic, side));
    }
    serde
}

/// A schema's id, what follows it if it is in a header, and the rest of the record.
type Named<'a> = (SchemaId, Option<&'a [u8]>, &'a [u8]);

/// The id from the message's header, or else from the record's first bytes.
pub fn schema_id<'a>(
    envelope: Option<&'a dyn Envelope>,
    record: &'a [u8],
) -> Result<Named<'a>, String> {
    let is_key = envelope.is_some_and(|it| it.side() == Side::Key);
    let name = if is_key { "__key_schema_id" } else { "__value_schema_id" };
    let number = |bytes| SchemaId::Number(u32::from_be_bytes(bytes));
    match (envelope.and_then(|it| it.header(name)), record) {
        (None, &[MAGIC, a, b, c, d, ref body @ ..]) => Ok((number([a, b, c, d]), None, body)),
        (Some(&[MAGIC, a, b, c, d, ref after @ ..]), body) => {
            Ok((number([a, b, c, d]), Some(after), body))
        }
        (Some([GUID_MAGIC, rest @ ..]), body)
            if let Some((guid, after)) = rest.split_first_chunk() =>
        {
            Ok((SchemaId::Guid(Uuid::from_bytes(*guid)), Some(after), body))
        }
        (Some(_), _) => Err(format!("its header `{name}` holds no schema's id")),
        (None, _) => Err("it does not start with a zero byte and a schema's id".into()),
    }
}

/// What a format has made of each schema that records have named.
pub struct Plans<P> {
    registry: Registry,
    subject: Option<String>,
    /// By topic, since the subjects of two may lie in different contexts of the registry.
    plans: HashMap<(SmolStr, SchemaId), Result<P, (Instant, String)>>,
}

impl<P> Plans<P> {
    pub fn new(registry: Registry, subject: Option<String>) -> Plans<P> {
        Plans { registry, subject, plans: HashMap::new() }
    }

    pub fn get(
        &mut self,
        envelope: Option<&dyn Envelope>,
        id: SchemaId,
        make: impl FnOnce(Source) -> Result<P, String>,
    ) -> Result<&mut P, String> {
        let Plans { registry, subject, plans } = self;
        let key = (SmolStr::new(envelope.map_or("", Envelope::topic)), id);
        match plans.get(&key) {
            Some(Err((at, _))) if at.elapsed() > REFUSAL_LASTS => drop(plans.remove(&key)),
            None if plans.len() >= MAX_PLANS => plans.clear(),
            _ => {}
        }
        let plan = plans.entry(key).or_insert_with(|| {
            let subject = subject.clone().or(envelope.map(|it| subject_of(it.topic(), it.side())));
            let plan = registry.schema(id, subject.as_deref()).and_then(make);
            plan.map_err(|why| (Instant::now(), format!("schema {id}: {why}")))
        });
        plan.as_mut().map_err(|(_, why)| why.clone())
    }
}
