//! Decompressing a file as `zcat` does: member after member, with any zeros between or after them.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

use super::opened::Opened;

pub struct Gunzip {
    /// One of these is there: the file between members, or the member that is being read.
    between: Option<BufReader<Opened>>,
    member: Option<GzDecoder<BufReader<Opened>>>,
}

impl Gunzip {
    pub fn new(file: Opened) -> Gunzip {
        Gunzip { between: Some(BufReader::with_capacity(32 << 10, file)), member: None }
    }
}

impl Read for Gunzip {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            if let Some(member) = &mut self.member {
                match member.read(into)? {
                    0 if !into.is_empty() => {}
                    count => return Ok(count),
                }
                self.between = self.member.take().map(GzDecoder::into_inner);
            }
            let Some(file) = &mut self.between else { return Ok(0) };
            let next = file.fill_buf()?;
            match next.iter().take_while(|byte| **byte == 0).count() {
                _ if next.is_empty() => return Ok(0),
                0 => self.member = self.between.take().map(GzDecoder::new),
                zeros => file.consume(zeros),
            }
        }
    }
}
