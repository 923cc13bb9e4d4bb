//! Room in one file that has no name, so that the system frees it however the process ends.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

pub const PAGE: usize = 64 << 10;

pub struct Pages {
    file: File,
    count: u64,
    free: BTreeSet<u64>,
}

/// The pages that hold some bytes.
pub struct Extent(Box<[u64]>);

impl Pages {
    pub fn create(folder: &Path) -> io::Result<Pages> {
        std::fs::create_dir_all(folder)?;
        Ok(Pages { file: tempfile::tempfile_in(folder)?, count: 0, free: BTreeSet::new() })
    }

    /// It fills the lowest free pages, so that the file can shrink.
    pub fn write(&mut self, bytes: &[u8]) -> io::Result<Extent> {
        let write = |part: &[u8]| {
            let page = self.free.pop_first().unwrap_or(self.count);
            self.count = self.count.max(page + 1);
            self.file.write_all_at(part, page * PAGE as u64).map(|()| page)
        };
        bytes.chunks(PAGE).map(write).collect::<io::Result<_>>().map(Extent)
    }

    /// Reads some of an extent's bytes over what `out` held.
    pub fn read(&self, extent: &Extent, range: Range<usize>, out: &mut Vec<u8>) -> io::Result<()> {
        out.resize(range.len(), 0);
        let (mut at, mut rest) = (range.start, &mut out[..]);
        while !rest.is_empty() {
            let (part, after) = rest.split_at_mut(rest.len().min(PAGE - at % PAGE));
            self.file
                .read_exact_at(part, extent.0[at / PAGE] * PAGE as u64 + (at % PAGE) as u64)?;
            (at, rest) = (at + part.len(), after);
        }
        Ok(())
    }

    pub fn free(&mut self, extent: &Extent) -> io::Result<()> {
        self.free.extend(&extent.0);
        let before = self.count;
        while self.count > 0 && self.free.remove(&(self.count - 1)) {
            self.count -= 1;
        }
        if self.count < before { self.file.set_len(self.bytes()) } else { Ok(()) }
    }

    /// The size of the file.
    pub fn bytes(&self) -> u64 {
        self.count * PAGE as u64
    }
}
