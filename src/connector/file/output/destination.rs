//! Where parts go: how they are made durable there, and how they come to be seen.

use anyhow::Result;

use super::content::Content;
use super::open_part::OpenPart;
use super::part::Stage;
use super::prepared::Prepared;

/// Folders are named by their paths within the root, and a part by its name while it is hidden.
pub trait Destination {
    /// Gives none if the name was lost, and another must be tried.
    fn begin(&mut self, folder: &str, name: String, stage: Stage) -> Result<Option<OpenPart>>;

    /// Makes all the open parts durable, and gives what a checkpoint needs to finish them there.
    fn secure(&mut self, parts: &mut [&mut OpenPart], content: &Content) -> Result<Vec<Prepared>>;

    /// Without checkpoints the part is then seen. With them, gives what the next is to publish.
    fn close(&mut self, part: OpenPart, content: &mut Content) -> Result<Option<Prepared>>;

    /// A checkpoint is complete, so what only earlier ones needed can go.
    fn complete(&mut self, _prepared: &[Prepared]) -> Result<()> {
        Ok(())
    }

    /// Finishes the open parts that dead tasks without checkpoints have left. It is called often.
    /// `is_last` says that it may not be called again.
    fn adopt(&mut self, content: &mut Content, is_last: bool) -> Result<()>;

    /// Whether a predecessor is known to be alive, and to have an open part.
    fn has_predecessor(&self) -> bool {
        false
    }

    /// Has a checkpoint's entries name the parts that are here, if they were written elsewhere and
    /// the folder has been moved since. They would pass for published, and then be discarded.
    fn find_moved(&self, _prepared: &mut [Prepared]) -> Result<()> {
        Ok(())
    }

    /// Removes this task's open parts, and all that was hidden in earlier generations.
    fn discard(&mut self, own: Vec<OpenPart>, generation: u64) -> Result<()>;

    /// The notes of the folders that wait for their `_SUCCESS`, each with a time.
    fn notes(&self) -> Result<Vec<(String, i64)>>;

    fn add_note(&self, folder: &str, earliest: i64) -> Result<()>;

    fn remove_note(&self, folder: &str, earliest: i64) -> Result<()>;

    /// Puts `_SUCCESS` in the place of a note, unless that has gone.
    fn announce(&self, folder: &str, earliest: i64) -> Result<()>;
}

/// Who writes.
pub struct Writer {
    /// Stands for the application and its output stream.
    pub owner: String,
    /// The two starts of each part's name. No other process has the same.
    pub task: String,
    pub process: String,
}
