//! The properties of RDBInput, RDBDataSource and RDBOutput.

use super::url::Address;
use crate::code;
use crate::connector::transactional::{DELIVERY_PROPERTY, check_delivery};
use crate::connector::{Connector, Role, SOURCE_PROPERTIES, Traits, Use};
use crate::descriptor::PROGRESS_TABLE;
use crate::format::fit::find_column;
use crate::properties::{Definition, Kind, Property, Review};
use crate::value::Column;

const CONNECTION: &[Property] = &[
    Property::new("url", Kind::Checked(|url| Address::parse(url).map(drop))).required(),
    Property::new("userName", Kind::Text),
    Property::new("password", Kind::Text),
    Property::new("timeout", Kind::Duration).default("30 s"),
    Property::new("driver", Kind::Unused),
    Property::new("decryptType", Kind::Obsolete("give the plain password as ${env:NAME}")),
    Property::new("decryptClass", Kind::Obsolete("give the plain password as ${env:NAME}")),
];

const CACHE: &[Property] = &[
    Property::new("cacheSize", Kind::Int(0, i32::MAX as i64)),
    Property::new("cacheTtl", Kind::Duration).default("60 s"),
    Property::new("cacheMisses", Kind::Bool).default("true"),
];

const TABLE: &[Property] =
    &[Property::new("table", Kind::Text).required(), Property::new("key", Kind::Text)];

const WRITING: &[Property] = &[DELIVERY_PROPERTY, Property::new(PROGRESS_TABLE, Kind::Text)];

const RANGE: &[Property] = &[
    Property::new("rangeColumn", Kind::Text),
    Property::new("rangeFrom", Kind::Int(i64::MIN, i64::MAX)),
    Property::new("rangeTo", Kind::Int(i64::MIN, i64::MAX)),
];

pub static INPUT: Connector = Connector {
    check,
    traits: |_| Traits {
        single_task: true,
        rewinds: true,
        finite: true,
        typed: true,
        timed: false,
    },
    ..Connector::new(
        Use::Source,
        Definition {
            name: "RDBInput",
            class: None,
            prefix: "datasource.rdb.",
            properties: &[CONNECTION, TABLE, RANGE, SOURCE_PROPERTIES],
        },
    )
};

pub static LOOKUP: Connector = Connector {
    check,
    ..Connector::new(
        Use::Lookup,
        Definition {
            name: "RDBDataSource",
            class: Some("datasource.RDBDataSource"),
            prefix: "datasource.rdb.",
            properties: &[CONNECTION, CACHE, &[Property::new("table", Kind::Text)]],
        },
    )
};

pub static OUTPUT: Connector = Connector {
    check,
    traits: |_| Traits { typed: true, ..Traits::default() },
    ..Connector::new(
        Use::Sink,
        Definition {
            name: "RDBOutput",
            class: None,
            prefix: "datasource.rdb.",
            properties: &[CONNECTION, TABLE, WRITING],
        },
    )
};

fn check(review: &mut Review, role: Role) {
    if let Some(Ok(address)) = review.values().text("url").map(Address::parse) {
        for name in address.ignored {
            review.warn("url", format!("the parameter `{name}` of `url` has no effect"));
        }
    }
    if let Role::Sink { .. } = role {
        check_delivery(review, PROGRESS_TABLE);
    }
    if let Role::Source { columns, .. } = role
        && let Some(name) = review.values().text("rangeColumn")
        && !find_column(columns, name).is_ok_and(|place| columns[place].ty.is_number())
    {
        review.error(
            code::PROPERTY_RANGE,
            "rangeColumn",
            "`rangeColumn` must name a column of numbers",
        );
    }
    if let Role::Source { columns, .. } | Role::Sink { columns, .. } = role
        && let Some(Err(why)) = review.values().text("key").map(|key| key_columns(key, columns))
    {
        review.error(code::PROPERTY_RANGE, "key", why);
    }
}

pub fn key_columns(list: &str, columns: &[Column]) -> Result<Vec<usize>, String> {
    let names = list.split(',').filter(|name| !name.trim().is_empty());
    names.map(|name| find_column(columns, name)).collect()
}
