//! The codecs of record batches.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use bytes::Buf;

/// Producers make batches of about 1 MB at most.
const LARGEST_BATCH: usize = 256 << 20;
const TOO_LARGE: &str = "a batch of records expands to over 256 MiB";

/// Java's producer frames Snappy: this, two versions, and then blocks that follow their lengths.
const SNAPPY_FRAMING: &[u8] = b"\x82SNAPPY\0";

pub fn expand(codec: i16, bytes: &[u8]) -> Result<Vec<u8>> {
    let expanded = match codec {
        1 => read_all(flate2::bufread::MultiGzDecoder::new(bytes), bytes.len()),
        2 => snappy(bytes),
        3 => read_all(lz4_flex::frame::FrameDecoder::new(bytes), bytes.len()),
        4 => read_all(zstd::Decoder::with_buffer(bytes)?, bytes.len()),
        _ => bail!("a batch of records has the unknown compression {codec}"),
    };
    expanded.context("a batch of records cannot be expanded")
}

fn read_all(decoder: impl Read, compressed: usize) -> Result<Vec<u8>> {
    let mut all = Vec::with_capacity(4 * compressed);
    decoder.take(LARGEST_BATCH as u64 + 1).read_to_end(&mut all)?;
    ensure!(all.len() <= LARGEST_BATCH, TOO_LARGE);
    Ok(all)
}

fn snappy(bytes: &[u8]) -> Result<Vec<u8>> {
    let mut all = Vec::new();
    let mut append = |block: &[u8]| {
        let (start, length) = (all.len(), snap::raw::decompress_len(block)?);
        ensure!(start + length <= LARGEST_BATCH, TOO_LARGE);
        all.resize(start + length, 0);
        snap::raw::Decoder::new().decompress(block, &mut all[start..])?;
        Ok(())
    };
    match bytes.strip_prefix(SNAPPY_FRAMING).and_then(|rest| rest.get(8..)) {
        None => append(bytes)?,
        Some(mut rest) => {
            while !rest.is_empty() {
                let length = rest.try_get_u32().ok();
                let block = length.and_then(|length| rest.split_off(..length as usize));
                append(block.context("a block is cut short")?)?;
            }
        }
    }
    Ok(all)
}
