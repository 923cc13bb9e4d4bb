//! Writes the records that a complete checkpoint has staged, from where the target's marker stands.

use anyhow::{Context, Result, ensure};

use crate::checkpoint::{Staged, StateFile, Store};
use crate::connector::{Reject, Transactional};

pub struct Publisher {
    pub target: Box<dyn Transactional>,
    /// The writer that this process has fenced, and its marker. That may be beyond all that this
    /// process is ever told to publish, if another has taken its place.
    claim: Option<(String, Option<u64>)>,
}

/// Appends a record to a file's content, after its length in four bytes, unless it is refused.
pub fn append(
    content: &mut Vec<u8>,
    encode: impl FnOnce(&mut Vec<u8>) -> Result<Result<(), String>>,
) -> Result<Result<(), String>> {
    let start = content.len();
    content.extend([0; 4]);
    let length = encode(content)?.and_then(|()| {
        u32::try_from(content.len() - start - 4).map_err(|_| "it is over 4 GiB".into())
    });
    match length {
        Ok(length) => content[start..start + 4].copy_from_slice(&length.to_le_bytes()),
        Err(_) => content.truncate(start),
    }
    Ok(length.map(drop))
}

fn split(mut content: &[u8]) -> Option<Vec<&[u8]>> {
    let mut records = Vec::new();
    while let Some(length) = content.split_off(..4) {
        records.push(content.split_off(..u32::from_le_bytes(length.try_into().ok()?) as usize)?);
    }
    Some(records)
}

impl Publisher {
    pub fn new(target: Box<dyn Transactional>) -> Publisher {
        Publisher { target, claim: None }
    }

    pub fn marker(&mut self, writer: &str) -> Result<Option<u64>> {
        if let Some((_, marker)) = self.claim.as_ref().filter(|(claimed, _)| claimed == writer) {
            return Ok(*marker);
        }
        self.claim = None;
        // In the other order, an earlier process could commit between the two.
        self.target.fence(writer)?;
        Ok(self.claim.insert((writer.into(), self.target.marker()?)).1)
    }

    /// Gives the records that were refused for good.
    pub fn publish(
        &mut self,
        staged: &Staged,
        files: &[StateFile],
        store: &Store,
    ) -> Result<Vec<Reject>> {
        let (mut rejects, mut first) = (Vec::new(), staged.first);
        for (file, count) in files.iter().zip(&staged.counts) {
            // The marker is behind if the target has forgotten it, or has itself lost a commit.
            let next =
                |it: &mut Publisher| anyhow::Ok(it.marker(&staged.writer)?.unwrap_or(0).max(first));
            let end = first + count;
            if next(self)? < end {
                let content = store.read_state_file(file)?;
                let records = split(&content).filter(|it| it.len() as u64 == *count);
                let records = records.with_context(|| format!("{} is damaged", file.name))?;
                while let next = next(self)?
                    && next < end
                {
                    let rest = &records[(next - first) as usize..];
                    let claim = self.claim.take();
                    if let Some(settled) = self.target.commit(next, rest)? {
                        ensure!(settled.count > 0, "a transaction has taken no record");
                        self.claim = claim.map(|it| (it.0, Some(next + settled.count as u64)));
                        rejects.extend(settled.rejects);
                    }
                }
            }
            first = end;
        }
        Ok(rejects)
    }
}
