//! The records that a sink has staged in a checkpoint, and the receipt for having published them.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

use super::store::part_path;
use super::{CheckpointId, Head, Outcome, Part, Plan, Store, Succession};

/// What a sink's head says of its files.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Staged {
    /// As `Descriptor::staging_target` gives it.
    pub target: String,
    /// The name under which they are published, whichever task does that, and the run that chose it.
    pub writer: String,
    pub run: String,
    /// The first record's number among all that the writer has staged.
    pub first: u64,
    /// How many records each file has.
    pub counts: Vec<u64>,
}

impl Staged {
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The number after the last record's.
    pub fn end(&self) -> u64 {
        self.first + self.count()
    }
}

/// An output's rows that no output of the application would publish.
pub struct Stranded {
    pub output: String,
    pub target: String,
    pub rows: u64,
}

const RECEIPT: &str = "published";

impl Store {
    /// A target may forget its marker in the end. This says that it is not needed.
    pub fn write_receipt(&self, id: CheckpointId, part: &Part) -> Result<()> {
        self.write(&part_path(id, part, RECEIPT), &true, true).map(drop)
    }

    /// What a part has staged, unless that is known to be published.
    pub fn unpublished<'a>(
        &self,
        id: CheckpointId,
        part: &Part,
        head: &'a Head,
    ) -> Result<Option<&'a Staged>> {
        let Some(staged) = head.staged.as_ref().filter(|it| it.count() > 0) else {
            return Ok(None);
        };
        Ok(self.read::<bool>(&part_path(id, part, RECEIPT))?.is_none().then_some(staged))
    }

    /// What a new run would never publish of a checkpoint, and has not been told to drop.
    pub fn stranded(&self, id: CheckpointId, plan: &Plan) -> Result<Vec<Stranded>> {
        let manifest = (!id.is_none()).then(|| self.manifest(id)).transpose()?;
        let Some(manifest) = manifest.filter(|it| it.run != plan.run) else {
            return Ok(Vec::new());
        };
        let succession = Succession::of(plan, &manifest)?;
        let mut stranded = Vec::new();
        for (output, stored) in &manifest.components {
            let Some(target) = &stored.staging_target else { continue };
            let is_inherited = succession.states.values().any(|(heir, _, outcome)| {
                matches!(outcome, Outcome::Kept(saved, _) if saved.component == *output)
                    && plan.components[*heir].staging_target == stored.staging_target
            });
            if is_inherited || plan.dropped.contains(output) {
                continue;
            }
            let mut rows = 0;
            for (part, head) in self.heads_in(id, output, &manifest)? {
                rows += self.unpublished(id, &part, &head)?.map_or(0, Staged::count);
            }
            if rows > 0 {
                stranded.push(Stranded { output: output.clone(), target: target.clone(), rows });
            }
        }
        Ok(stranded)
    }

    pub fn refuse_stranded(&self, id: CheckpointId, plan: &Plan) -> Result<()> {
        let Some(Stranded { output, target, rows }) = self.stranded(id, plan)?.pop() else {
            return Ok(());
        };
        bail!(
            "checkpoint {id} holds rows of {output} that may not be written yet ({rows}, for \
             {target}), and that output has been removed or changed. Run the earlier script until \
             they are, or give them up with --drop-state {output}"
        )
    }
}
