//! The properties that every source has.

use anyhow::Result;

use crate::code;
use crate::properties::{Configured, Definition, Kind, Property, Review};

/// A source's table ends with these.
pub const SOURCE_PROPERTIES: &[Property] = &[
    Property::new("onError", Kind::Choice(&["reject", "skip", "fail"])).default("reject"),
    Property::new("rejects", Kind::Text),
    Property::new("idleTimeout", Kind::Duration).default("60 s"),
    Property::new("maxFuture", Kind::Duration),
    Property::new("lateRows", Kind::Choice(&["reject", "keep"])),
];

static ANY_SOURCE: Definition =
    Definition { name: "the source", class: None, prefix: "", properties: &[SOURCE_PROPERTIES] };

#[derive(Clone, Debug)]
pub struct SourceOptions {
    /// `onError = "fail"`.
    pub fail_on_reject: bool,
    /// In milliseconds; none if `off`.
    pub idle_timeout: Option<i64>,
    /// In milliseconds.
    pub max_future: Option<i64>,
}

impl SourceOptions {
    /// A value that still holds `${env:…}` gives its default.
    pub fn of(connector: &Configured) -> Result<SourceOptions> {
        let mut known = connector.clone();
        known.properties.retain(|key, _| !ANY_SOURCE.known(connector).is_deferred(key));
        let values = ANY_SOURCE.open(&known)?;
        let millis = |key| values.duration(key).map(|duration| duration.as_millis() as i64);
        Ok(SourceOptions {
            fail_on_reject: values.choice("onError") == Some("fail"),
            idle_timeout: millis("idleTimeout"),
            max_future: millis("maxFuture"),
        })
    }

    /// What `lateRows` says, if it is set. It shapes the plan, so only the planner reads it.
    pub fn keeps_late(connector: &Configured) -> Option<bool> {
        connector.get("lateRows").map(|it| it.trim().eq_ignore_ascii_case("keep"))
    }
}

pub(super) fn check(review: &mut Review) {
    if review.values().is_deferred("rejects") || review.configured().get("rejects") == Some("") {
        review.error(
            code::PROPERTY_TYPE,
            "rejects",
            "`rejects` must be a stream's name, written out",
        );
    }
    if review.values().is_deferred("lateRows") {
        review.error(code::PROPERTY_TYPE, "lateRows", "`lateRows` must be written out");
    }
}
