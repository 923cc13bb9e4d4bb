//! Binary streams whose pieces say how long they are: Protobuf's messages and Avro's blocks.

use crate::format::{Decoder, too_long};
use crate::value::{Value, varint};

/// What the start of a frame says about it.
pub struct Frame {
    /// In bytes, all told.
    pub length: u64,
    pub records: u64,
    /// The reason to pass over it unread.
    pub refusal: Option<String>,
}

/// Adds to the reason to refuse a frame for its length.
pub fn passed_over(why: &str, length: u64) -> String {
    format!(
        "{why}; its {length} bytes are passed over, and if that length is damaged, so are the \
         records among them"
    )
}

/// Takes a record's place in its frame, its bytes, and a row of it or the reason to reject it.
pub type Finding<'a> = &'a mut dyn FnMut(u64, &[u8], Result<&[Value], String>);

pub trait Frames {
    /// What a message calls the next frame.
    fn noun(&self) -> &'static str;

    /// Whether the next frame is a header, which is needed wherever reading starts.
    fn awaits_header(&self) -> bool {
        false
    }

    /// What to add to a reject of the stream's first frame, which may show the wrong format.
    fn advice(&self) -> &'static str {
        ""
    }

    /// Gives none until enough of the frame has come. After an error, no later frame can be found.
    fn measure(&self, bytes: &[u8]) -> Result<Option<Frame>, String>;

    /// Reads a whole frame. The error rejects all of it, and then nothing was `found`.
    fn open(&mut self, frame: &[u8], found: Finding) -> Result<(), String>;
}

/// Each record follows its length as a varint.
pub struct Prefixed {
    pub decoder: Box<dyn Decoder>,
    pub limit: usize,
}

impl Frames for Prefixed {
    fn noun(&self) -> &'static str {
        "message"
    }

    fn advice(&self) -> &'static str {
        "; if this is a bare message, put its length before it as a varint, as writeDelimitedTo does"
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<Frame>, String> {
        const NO_LENGTH: &str = "it does not start with its length as a varint";
        let mut rest = bytes;
        let Some(length) = varint::take(&mut rest).map_err(|_| NO_LENGTH)? else { return Ok(None) };
        // No message may have 2 GiB.
        i32::try_from(length).map_err(|_| NO_LENGTH)?;
        let refusal =
            (length > self.limit as u64).then(|| passed_over(&too_long(self.limit), length));
        Ok(Some(Frame { length: length + (bytes.len() - rest.len()) as u64, records: 1, refusal }))
    }

    fn open(&mut self, mut frame: &[u8], found: Finding) -> Result<(), String> {
        varint::take(&mut frame)?;
        if let Err(reason) = self.decoder.decode(frame, &mut |row| found(0, frame, Ok(row))) {
            found(0, frame, Err(reason));
        }
        Ok(())
    }
}
