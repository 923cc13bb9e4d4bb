//! Applications on local-mode Storm.

mod cases;
mod query_bolt;
mod run;
mod supervisor;
#[path = "../support/mod.rs"]
pub mod support;
mod user;
mod worker;
