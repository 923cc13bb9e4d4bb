//! Streaming SQL for Apache Storm.
//!
//! These modules are not an API: only the command line, the language, the descriptor, the jar's
//! arguments and stored state are. `docs/architecture.md` follows one query through them.

pub mod checkpoint;
pub mod cli;
pub mod code;
pub mod compat;
pub mod connector;
pub mod descriptor;
pub mod engine;
pub mod expr;
pub mod format;
pub mod jvm;
pub mod operator;
pub mod outage;
pub mod plan;
pub mod properties;
pub mod settings;
pub mod spill;
pub mod state;
pub mod storage;
pub mod storm;
pub mod syntax;
pub mod task;
pub mod user;
pub mod value;
