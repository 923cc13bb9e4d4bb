//! Refusing pages whose counts cannot be true. The crate allocates by them, and a failure to
//! allocate cannot be caught.

use parquet::basic::Encoding;
use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;

use super::chunk::Chunk;
use super::footer::unsigned;

pub struct Pages {
    inner: SerializedPageReader<Chunk>,
    /// By the footer's count.
    values_left: i64,
    /// How many of the two kinds of level the column has.
    levels: usize,
}

impl Pages {
    pub fn new(inner: SerializedPageReader<Chunk>, chunk: &ColumnChunkMetaData) -> Pages {
        let levels = [chunk.column_descr().max_rep_level(), chunk.column_descr().max_def_level()];
        let levels = levels.iter().filter(|most| **most > 0).count();
        Pages { inner, values_left: chunk.num_values(), levels }
    }

    fn check(&mut self, page: &Page) -> Option<()> {
        let (mut rest, count) = (&page.buffer()[..], u64::from(page.num_values()));
        if let Page::DictionaryPage { .. } = page {
            return (count <= rest.len() as u64 * 8).then_some(());
        }
        self.values_left = self.values_left.checked_sub_unsigned(count).filter(|it| *it >= 0)?;
        let runs_of_lengths = match page.encoding() {
            Encoding::DELTA_LENGTH_BYTE_ARRAY => 1,
            Encoding::DELTA_BYTE_ARRAY => 2,
            _ => return Some(()),
        };
        if let Page::DataPageV2 { def_levels_byte_len, rep_levels_byte_len, .. } = page {
            rest.split_off(..*def_levels_byte_len as usize + *rep_levels_byte_len as usize)?;
        } else {
            for _ in 0..self.levels {
                let (length, after) = rest.split_first_chunk()?;
                rest = after.get(u32::from_le_bytes(*length) as usize..)?;
            }
        }
        // A page of NULLs may have no bytes for values.
        (0..runs_of_lengths).try_for_each(|_| match rest {
            [] => Some(()),
            _ => pass_deltas(&mut rest, count),
        })
    }
}

/// Passes over a DELTA_BINARY_PACKED run, unless it has more than `most` numbers.
fn pass_deltas(rest: &mut &[u8], most: u64) -> Option<()> {
    let (per_block, miniblocks) = (unsigned(rest)?, unsigned(rest)?);
    let per_miniblock = per_block.checked_div(miniblocks).filter(|count| *count > 0)?;
    let mut left = unsigned(rest).filter(|count| *count <= most)?.saturating_sub(1);
    unsigned(rest)?;
    while left > 0 {
        unsigned(rest)?;
        for bits in rest.split_off(..miniblocks as usize)? {
            let bytes = if left > 0 { per_miniblock.checked_mul((*bits).into())? / 8 } else { 0 };
            *rest = rest.get(bytes as usize..).unwrap_or_default();
            left = left.saturating_sub(per_miniblock);
        }
    }
    Some(())
}

impl Iterator for Pages {
    type Item = Result<Page>;

    fn next(&mut self) -> Option<Result<Page>> {
        self.get_next_page().transpose()
    }
}

impl PageReader for Pages {
    fn get_next_page(&mut self) -> Result<Option<Page>> {
        let Some(page) = self.inner.get_next_page()? else { return Ok(None) };
        match self.check(&page) {
            Some(()) => Ok(Some(page)),
            None => Err(ParquetError::General("a page has a wrong count of values".into())),
        }
    }

    fn peek_next_page(&mut self) -> Result<Option<PageMetadata>> {
        self.inner.peek_next_page()
    }

    fn skip_next_page(&mut self) -> Result<()> {
        self.inner.skip_next_page()
    }
}
