//! What a checkpoint holds of FileOutput. Each entry says where its parts are, so that they are
//! published even if `path` has been edited since.

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum Prepared {
    /// A part on a disk that goes on after the checkpoint.
    Spanning { path: String, length: u64 },
    /// A finished part in a store, with its URL and the path that it is to have there.
    Uploaded { hidden: String, finished: String },
    /// The parts that go on are in so many entries of this log, and belong within that path.
    Logged { log: String, entries: u64, root: String },
    /// A folder that gets its `_SUCCESS`.
    Complete { folder: String, earliest: i64 },
    /// A closed part on a disk, which is written as its path alone.
    #[serde(skip)]
    Closed(String),
}

impl Prepared {
    pub fn parse(text: &str) -> Prepared {
        serde_json::from_str(text).unwrap_or_else(|_| Prepared::Closed(text.into()))
    }

    pub fn into_text(self) -> Result<String> {
        match self {
            Prepared::Closed(path) => Ok(path),
            other => Ok(serde_json::to_string(&other)?),
        }
    }
}
