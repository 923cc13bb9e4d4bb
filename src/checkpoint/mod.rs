//! The checkpoint store and its records. `docs/checkpoints.md` describes the files.

mod background;
mod file_set;
mod files;
mod fit;
mod kinship;
mod part;
mod plan;
mod record;
mod repair;
mod runs;
mod staged;
mod state_files;
mod store;
mod succession;
#[cfg(test)]
mod tests;
mod writer;

pub use background::{Background, Job, JobEnd, Runner};
pub use files::{Files, Folder, NewFile};
pub use fit::Fit;
pub use part::{Counters, Floor, Head, Part};
pub use plan::{Manifest, Plan, Stored};
pub use record::{CheckpointId, Completion, Record};
pub use runs::Live;
pub use staged::Staged;
pub use state_files::{FileNames, StateFile};
pub use store::{Inheritance, Sealing, Store};
pub use succession::{Outcome, Saved, Succession};
pub use writer::PartWriter;

/// The version of a checkpoint's files. Every earlier one can be read.
pub const VERSION: u32 = 2;
/// The version of the records, which an application of an earlier release reads while it is being
/// replaced.
const RECORD_VERSION: u32 = 1;
