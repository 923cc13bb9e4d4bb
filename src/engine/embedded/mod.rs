//! Runs a whole script in one task of a Java topology, for `stormcql.api.CqlQueryBolt`. The Java
//! side is the package `stormcql.embedded`.

mod keys;
mod open;
mod serve;
mod session;
mod shape;
#[cfg(test)]
mod tests;
mod tuples;
mod wire;
mod wiring;

pub use open::Setup;
pub use serve::{check, serve};
pub use shape::{FORCED_SETTINGS, describe, unmet_settings};
