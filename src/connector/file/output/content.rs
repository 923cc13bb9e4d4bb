//! What a hidden part holds, and how the finished file is made of that.
//!
//! A hidden part can always be cut back to a record. So it is never compressed, and holds staged
//! rows in place of a format such as Parquet.

use std::fs::File;
use std::io::{self, Read, Seek};

use anyhow::{Context, Result, ensure};

use super::staged::{self, Frames, Header};
use crate::format::{FileFormat, Writer, file_format};
use crate::properties::Configured;
use crate::value::{Column, Value, Zone};

/// How a hidden part differs from the finished one. Its name tells, whatever the script says now.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    Plain,
    Gzip,
    Zstd,
    Rows,
}

/// After the finished name, in that of a part that holds staged rows.
const ROWS: &str = ".rows";

impl Form {
    /// Also gives the finished part's name.
    pub fn of(name: &str) -> (Form, &str) {
        match name.strip_suffix(ROWS) {
            Some(finished) => (Form::Rows, finished),
            None if name.ends_with(".gz") => (Form::Gzip, name),
            None if name.ends_with(".zst") => (Form::Zstd, name),
            None => (Form::Plain, name),
        }
    }
}

pub struct Content {
    /// Beside a `format`, it only finds the whole lines in parts that an earlier script left.
    writer: Writer,
    format: Option<Box<dyn FileFormat>>,
    header: Header,
    compression: Option<&'static str>,
    zone: Zone,
    /// What a part starts with.
    pub preamble: Vec<u8>,
    /// What its name ends in, after a dot.
    pub extension: String,
}

impl Content {
    pub fn new(
        serde: &Configured,
        columns: &[Column],
        zone: &Zone,
        compression: Option<&'static str>,
    ) -> Result<Content> {
        let format = file_format(serde, columns, zone, compression)?;
        let header = Header::new(&serde.name, columns);
        let (writer, preamble, extension) = if let Some(format) = &format {
            let lines = Writer::new(&Configured::new("SimpleSerDe", &[]), columns, zone)?;
            (lines, header.to_frame()?, format!("{}{ROWS}", format.extension()))
        } else {
            let (writer, mut preamble) = (Writer::new(serde, columns, zone)?, Vec::new());
            writer.start(&mut preamble);
            let suffix = compression.map_or("", |it| if it == "gzip" { ".gz" } else { ".zst" });
            let extension = format!("{}{suffix}", writer.extension());
            (writer, preamble, extension)
        };
        Ok(Content { writer, format, header, compression, zone: zone.clone(), preamble, extension })
    }

    /// After an error, which rejects the row, `out` is as it was.
    #[inline]
    pub fn append(&mut self, row: &[Value], out: &mut Vec<u8>) -> Result<(), String> {
        match &mut self.format {
            None => self.writer.write(row, out),
            Some(format) => format.check(row).and_then(|()| staged::append(row, out)),
        }
    }

    /// How much of an unfinished part is whole records. It is 0 if none is.
    pub fn whole_length(&self, form: Form, part: &File) -> io::Result<u64> {
        match form {
            Form::Rows => Frames::new(part).whole_length(),
            _ => self.writer.whole_length(part),
        }
    }

    /// Writes the finished file for the first `length` bytes of a part.
    pub fn convert(
        &mut self,
        form: Form,
        mut part: &File,
        length: u64,
        mut out: &File,
    ) -> Result<()> {
        let has = part.metadata()?.len();
        ensure!(has >= length, "it has {has} bytes, but {length} were written to it");
        part.rewind()?;
        let mut part = part.take(length);
        match form {
            Form::Plain => _ = io::copy(&mut part, &mut out)?,
            Form::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(out, Default::default());
                io::copy(&mut part, &mut encoder)?;
                encoder.finish()?;
            }
            Form::Zstd => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                io::copy(&mut part, &mut encoder)?;
                encoder.finish()?;
            }
            Form::Rows => self.write_rows(Frames::new(part), out)?,
        }
        Ok(())
    }

    fn write_rows(&mut self, mut frames: Frames<impl Read>, out: &File) -> Result<()> {
        let header = frames.header()?;
        let mut rows = std::iter::from_fn(|| frames.row().transpose());
        match &mut self.format {
            Some(format) if header == self.header => format.write(&mut rows, out),
            _ => {
                let serde = Configured::new(&header.serde, &[]);
                let format = file_format(&serde, &header.columns, &self.zone, self.compression)?;
                format.context("its SerDe writes no whole files")?.write(&mut rows, out)
            }
        }
    }
}
