//! Where the settings of Java's clients differ from librdkafka's, and which are not the user's.

/// Java's names, and librdkafka's other names, for a setting.
const RENAMED: &[(&str, &str)] = &[
    ("sasl.mechanisms", "sasl.mechanism"),
    ("metadata.broker.list", "bootstrap.servers"),
    ("metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    ("ssl.truststore.certificates", "ssl.ca.pem"),
    ("ssl.keystore.key", "ssl.key.pem"),
    ("ssl.keystore.certificate.chain", "ssl.certificate.pem"),
    ("max.request.size", "message.max.bytes"),
    ("max.in.flight.requests.per.connection", "max.in.flight"),
    ("fetch.max.wait.ms", "fetch.wait.max.ms"),
    ("send.buffer.bytes", "socket.send.buffer.bytes"),
    ("receive.buffer.bytes", "socket.receive.buffer.bytes"),
    ("request.required.acks", "acks"),
    ("queue.buffering.max.ms", "linger.ms"),
    ("delivery.timeout.ms", "message.timeout.ms"),
    ("message.send.max.retries", "retries"),
];

/// Settings that delivery depends on or has no use for, each after the reason.
const OURS: &[(&str, &[&str])] = &[
    ("offsets are committed only once their rows have reached the sinks", &["enable.auto.commit"]),
    ("the source needs it to know that it has caught up", &["enable.partition.eof"]),
    ("the sink waits through an outage of any length", &["message.timeout.ms", "retries"]),
    (
        "each task has its own; set delivery = 'exactly-once' and transactionalIdPrefix",
        &["transactional.id"],
    ),
    ("the client loads no plugins", &["plugin.library.paths"]),
    (
        "the sink makes its own batches, to keep records in order",
        &[
            "linger.ms",
            "batch.size",
            "batch.num.messages",
            "queue.buffering.max.messages",
            "queue.buffering.max.kbytes",
            "queue.buffering.backpressure.threshold",
            "queuing.strategy",
            "enable.gapless.guarantee",
            "delivery.report.only.error",
        ],
    ),
    (
        "the tasks share out the partitions themselves, and do not join the group",
        &[
            "partition.assignment.strategy",
            "max.poll.interval.ms",
            "session.timeout.ms",
            "heartbeat.interval.ms",
            "group.instance.id",
            "group.protocol",
            "group.protocol.type",
            "group.remote.assignor",
        ],
    ),
    (
        "tickets are renewed from the keytab, without kinit",
        &["sasl.kerberos.kinit.cmd", "sasl.kerberos.min.time.before.relogin"],
    ),
];

/// Settings in which Java's -1 is librdkafka's 0: the system's own size, or no limit.
const ZERO_FOR_NONE: &[&str] =
    &["socket.send.buffer.bytes", "socket.receive.buffer.bytes", "connections.max.idle.ms"];

/// librdkafka's ranges, for settings that may be any number from 0 up in Java.
const RANGES: &[(&str, i64, i64)] = &[
    ("connections.max.idle.ms", 0, i32::MAX as i64),
    ("fetch.max.bytes", 1000, 2_147_483_135),
    ("fetch.wait.max.ms", 0, 300_000),
    ("max.in.flight", 1, 1_000_000),
    ("max.partition.fetch.bytes", 1, 1_000_000_000),
    ("message.max.bytes", 1000, 1_000_000_000),
    ("reconnect.backoff.max.ms", 0, 3_600_000),
    ("reconnect.backoff.ms", 0, 3_600_000),
    ("request.timeout.ms", 1, 900_000),
    ("retry.backoff.max.ms", 1, 300_000),
    ("retry.backoff.ms", 1, 300_000),
    ("socket.connection.setup.timeout.ms", 1000, i32::MAX as i64),
    ("socket.receive.buffer.bytes", 0, 100_000_000),
    ("socket.send.buffer.bytes", 0, 100_000_000),
    ("topic.metadata.refresh.interval.ms", 1000, 3_600_000),
];

/// Settings whose absence would go unnoticed, or weaken security.
const OFTEN_SET: &[&str] = &[
    "security.protocol",
    "sasl.mechanism",
    "sasl.username",
    "sasl.password",
    "sasl.jaas.config",
    "ssl.ca.location",
    "ssl.truststore.location",
    "ssl.keystore.location",
    "auto.offset.reset",
    "isolation.level",
    "compression.type",
    "bootstrap.servers",
    "group.id",
];

/// The setting of which an unknown name is likely a misspelling.
pub fn meant(key: &str) -> Option<&'static str> {
    OFTEN_SET.iter().copied().find(|name| strsim::osa_distance(key, name) <= 2)
}

pub fn librdkafka_name(key: &str) -> &str {
    // librdkafka also takes each of a topic's settings with this prefix.
    let bare = key.strip_prefix("topic.");
    let key = bare.filter(|it| !it.starts_with("metadata.") && *it != "blacklist").unwrap_or(key);
    RENAMED.iter().find(|(other, _)| *other == key).map_or(key, |(_, name)| name)
}

pub fn why_ours(name: &str) -> Option<&'static str> {
    OURS.iter().find(|(_, names)| names.contains(&name)).map(|(reason, _)| *reason)
}

/// For a number that only Java allows: what librdkafka gets, and whether that means the same.
pub fn into_range(name: &str, value: &str) -> Option<(i64, bool)> {
    let number: i64 = value.trim().parse().ok()?;
    if number == -1 && ZERO_FOR_NONE.contains(&name) {
        return Some((0, true));
    }
    let (_, least, most) = RANGES.iter().find(|(ranged, ..)| *ranged == name)?;
    let nearest = number.clamp(*least, *most);
    (number >= 0 && nearest != number).then_some((nearest, false))
}

/// A list of cipher suites in OpenSSL's words. Java's names are the standard ones, of which it
/// keeps those that OpenSSL has for TLS 1.2: librdkafka cannot restrict those of TLS 1.3.
pub fn openssl_ciphers(list: &str) -> Result<String, &'static str> {
    let names = list.split(',').map(str::trim);
    let is_standard = |name: &str| {
        (name.starts_with("TLS_") || name.starts_with("SSL_"))
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    if !names.clone().all(is_standard) {
        return Ok(list.into());
    }
    let names = names.map(|name| openssl::ssl::cipher_name(&format!("TLS{}", &name[3..])));
    let mut known: Vec<_> = names.filter(|name| *name != "(NONE)").collect();
    if known.is_empty() {
        return Err("OpenSSL has none of these suites");
    }
    known.retain(|name| !name.starts_with("TLS_"));
    Ok(known.join(":"))
}
