//! StormTuples: the tuples that reach a `CqlQueryBolt`, and those that it emits. `engine/embedded`
//! reads and writes them, so nothing here is ever opened.

use super::{Connector, SOURCE_PROPERTIES, Traits, Use};
use crate::descriptor::user::STORM_TUPLES;
use crate::properties::{Definition, Property};

pub static INPUT: Connector = connector(Use::Source, &[SOURCE_PROPERTIES]);
pub static OUTPUT: Connector = connector(Use::Sink, &[]);

const fn connector(used_as: Use, properties: &'static [&'static [Property]]) -> Connector {
    let prefix = "operator.stormtuples.";
    Connector {
        traits: |_| Traits { typed: true, ..Traits::default() },
        ..Connector::new(
            used_as,
            Definition { name: STORM_TUPLES, class: None, prefix, properties },
        )
    }
}
