//! A task's one file of entries.
//!
//! It is blocks, each a length and a CRC-32 (four bytes each, little-endian) and then that many
//! bytes. Those hold entries, each a key group (two bytes), a length (four) and its bytes.

use std::io::Read;

use anyhow::{Context, Result, ensure};

/// Gives `each` only entries whose block has been checked.
pub fn read_blocks(
    mut file: impl Read,
    mut bytes: u64,
    each: &mut dyn FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let mut block = Vec::new();
    while bytes > 0 {
        let (mut length, mut checksum) = ([0; 4], [0; 4]);
        file.read_exact(&mut length)
            .and_then(|()| file.read_exact(&mut checksum))
            .context("it is cut short")?;
        let length = u64::from(u32::from_le_bytes(length));
        bytes = bytes.checked_sub(8 + length).context("a block's length is wrong")?;
        block.clear();
        ensure!(
            file.by_ref().take(length).read_to_end(&mut block)? as u64 == length,
            "it is cut short"
        );
        let is_sound = length > 0 && crc32fast::hash(&block) == u32::from_le_bytes(checksum);
        ensure!(is_sound, "its checksum is wrong");
        let mut rest = &block[..];
        while !rest.is_empty() {
            let (group, entry) = next_entry(&mut rest).context("an entry's length is wrong")?;
            each(group, entry)?;
        }
    }
    Ok(())
}

fn next_entry<'a>(block: &mut &'a [u8]) -> Option<(usize, &'a [u8])> {
    let (group, rest) = block.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let (entry, rest) = rest.split_at_checked(u32::from_le_bytes(*length) as usize)?;
    *block = rest;
    Some((u16::from_le_bytes(*group).into(), entry))
}
