//! Reading a Parquet file: row group after row group, and in each a batch of rows at a time.

mod assemble;
mod chunk;
mod column;
mod footer;
mod guard;
mod pages;
mod plan;
mod scalar;
mod schema;

use std::sync::Arc;

use anyhow::Result;
use parquet::file::metadata::ParquetMetaData;

use super::PARQUET;
use crate::format::infer::Field;
use crate::format::{Dialect, FileOpener, FileReader, RandomAccess, Record, Stop};
use crate::properties::Configured;
use crate::value::{Column, Needed, Value, Zone};
use assemble::{Assembler, Fault};
use column::Leaf;
use plan::{Plan, Planner};
use schema::Node;

/// A batch has about so many bytes, and no more rows than this.
const BATCH_BYTES: u64 = 256 << 10;
const BATCH_ROWS: u64 = 1024;

pub fn opener(serde: &Configured, zone: &Zone) -> Result<FileOpener> {
    let values = PARQUET.definition.open(serde)?;
    let dialect = Dialect::new(&values, zone)?;
    let limit = values.size("maxRecordSize").unwrap_or_default() as usize;
    Ok(Box::new(move |file| Ok(Box::new(ParquetReader::open(file, dialect.clone(), limit)?))))
}

/// The columns that would hold all that a file has.
pub fn describe(file: &dyn RandomAccess) -> Result<Vec<Field>, Stop> {
    let fields = schema::fields(footer::read(file)?.file_metadata().schema());
    Ok(fields.iter().map(|node| Field::of(&node.name, |notes| node.column(notes))).collect())
}

struct ParquetReader {
    file: Arc<dyn RandomAccess>,
    metadata: ParquetMetaData,
    fields: Vec<Node>,
    dialect: Dialect,
    /// `maxRecordSize`.
    limit: usize,
    /// Each column that is read, with its place in the row.
    plans: Vec<(usize, Plan)>,
    /// The numbers of the file's leaf columns that the plans read, and those in this row group.
    wanted: Vec<usize>,
    leaves: Vec<Leaf>,
    /// How many row groups have been begun or passed over.
    groups: usize,
    /// The rows of this group that no batch has had, and those of this batch that are left.
    unbatched: u64,
    batched: u64,
    batch_rows: u64,
}

impl ParquetReader {
    fn open(
        file: Arc<dyn RandomAccess>,
        dialect: Dialect,
        limit: usize,
    ) -> Result<ParquetReader, Stop> {
        let metadata = footer::read(&*file)?;
        Ok(ParquetReader {
            fields: schema::fields(metadata.file_metadata().schema()),
            file,
            metadata,
            dialect,
            limit,
            plans: Vec::new(),
            wanted: Vec::new(),
            leaves: Vec::new(),
            groups: 0,
            unbatched: 0,
            batched: 0,
            batch_rows: 1,
        })
    }

    /// Gives false if there is none left.
    fn begin_group(&mut self) -> Result<bool, Stop> {
        let Some(group) = self.metadata.row_groups().get(self.groups) else { return Ok(false) };
        self.groups += 1;
        self.unbatched = group.num_rows() as u64;
        self.leaves.clear();
        let mut bytes = 1u64;
        for index in self.wanted.iter().filter(|_| self.unbatched > 0) {
            let chunk = group.column(*index);
            self.leaves.push(Leaf::open(&self.file, chunk, self.groups, self.unbatched)?);
            let size = chunk.uncompressed_size().max(chunk.num_values().saturating_mul(4));
            bytes = bytes.saturating_add(size.unsigned_abs());
        }
        self.batch_rows = (self.unbatched.saturating_mul(BATCH_BYTES) / bytes).clamp(1, BATCH_ROWS);
        Ok(true)
    }

    /// Loads up to `most` rows in place of the last batch, and gives their number.
    fn load(&mut self, most: u64) -> Result<u64, Stop> {
        while self.unbatched == 0 {
            if !self.begin_group()? {
                return Ok(0);
            }
        }
        let rows = most.min(self.batch_rows).min(self.unbatched);
        self.unbatched -= rows;
        self.leaves.iter_mut().try_for_each(|leaf| leaf.load(rows as usize))?;
        Ok(rows)
    }
}

impl FileReader for ParquetReader {
    fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }

    fn select(&mut self, columns: &[Column], needed: &[Needed]) -> Result<(), Stop> {
        let mut planner = Planner::default();
        let plans = planner.fields(&self.fields, columns, &Needed::Parts(needed.into()), "");
        self.plans = plans.map_err(Stop::Unreadable)?;
        self.wanted = planner.leaves;
        Ok(())
    }

    fn skip(&mut self, mut records: u64) -> Result<(), Stop> {
        while let Some(group) = self.metadata.row_groups().get(self.groups)
            && let Some(left) = records.checked_sub(group.num_rows() as u64)
        {
            (self.groups, records) = (self.groups + 1, left);
        }
        while records > 0 {
            match self.load(records)? {
                0 => break,
                rows => records -= rows,
            }
        }
        Ok(())
    }

    fn next(&mut self, row: &mut [Value]) -> Result<Record, Stop> {
        if self.batched == 0 {
            self.batched = self.load(u64::MAX)?;
        }
        let Some(left) = self.batched.checked_sub(1) else { return Ok(Record::End) };
        self.batched = left;
        let mut assembler = Assembler::new(&mut self.leaves, &self.dialect, self.limit);
        match assembler.record(&self.plans, row) {
            Ok(bytes) => Ok(Record::Read(bytes)),
            Err(Fault::Misfit { why, place }) => {
                Ok(Record::Rejected(format!("column `{place}`: {why}")))
            }
            Err(Fault::Damaged(leaf)) => {
                Err(self.leaves[leaf].damaged("its values do not add up to the group's rows"))
            }
        }
    }

    fn records(&self) -> Option<u64> {
        let mut groups = self.metadata.row_groups().iter();
        groups.try_fold(0u64, |sum, group| sum.checked_add(group.num_rows() as u64))
    }
}
