//! Avro's object container files: a header with the schema, and then blocks of records.

use std::borrow::Cow;
use std::fs::File;
use std::io::{Read, Write};

use anyhow::{Error, Result, bail, ensure};

use super::encode::{put_bytes, put_long};
use super::schema::Layout;
use super::{AvroDecoder, AvroEncoder};
use crate::format::stream::{Finding, Frame, Frames, passed_over};
use crate::format::{Encoder, FileFormat, too_long};
use crate::properties::Values;
use crate::value::{Column, Row, Value, Zone, excerpt, varint};

const MAGIC: &[u8] = b"Obj\x01";
const SCHEMA_KEY: &[u8] = b"avro.schema";
const CODEC_KEY: &[u8] = b"avro.codec";

/// It ends the header and each block.
type Marker = [u8; 16];

/// A block may have this many bytes, packed or not, unless `maxRecordSize` allows more.
const MAX_BLOCK: usize = 64 << 20;

/// A block is written once it has this many.
const FULL_BLOCK: usize = 256 << 10;

pub const CODECS: &[&str] = &["null", "deflate", "snappy", "zstandard"];

#[derive(Clone, Copy)]
enum Codec {
    Null,
    Deflate,
    Snappy,
    Zstandard,
}

impl Codec {
    fn named(name: &[u8]) -> Result<Codec, String> {
        let all = [Codec::Null, Codec::Deflate, Codec::Snappy, Codec::Zstandard];
        all.into_iter().find(|codec| codec.name().as_bytes() == name).ok_or_else(|| {
            format!("its codec is {}, and only {} are read", excerpt(name), CODECS.join(", "))
        })
    }

    fn name(self) -> &'static str {
        CODECS[self as usize]
    }

    fn pack(self, bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
        Ok(Cow::Owned(match self {
            Codec::Null => return Ok(bytes.into()),
            Codec::Deflate => {
                let mut packer = flate2::write::DeflateEncoder::new(Vec::new(), Default::default());
                packer.write_all(bytes)?;
                packer.finish()?
            }
            Codec::Snappy => {
                let mut packed = snap::raw::Encoder::new().compress_vec(bytes)?;
                packed.extend(crc32fast::hash(bytes).to_be_bytes());
                packed
            }
            Codec::Zstandard => zstd::bulk::compress(bytes, 0)?,
        }))
    }

    fn unpack(self, packed: &[u8], limit: usize) -> Result<Cow<'_, [u8]>> {
        let (mut bytes, most) = (Vec::new(), limit as u64 + 1);
        match self {
            Codec::Null => return Ok(packed.into()),
            Codec::Deflate => {
                flate2::bufread::DeflateDecoder::new(packed).take(most).read_to_end(&mut bytes)?;
            }
            Codec::Snappy => {
                let Some((packed, sum)) = packed.split_last_chunk() else { bail!("it is empty") };
                ensure!(snap::raw::decompress_len(packed)? <= limit, too_large(limit));
                bytes = snap::raw::Decoder::new().decompress_vec(packed)?;
                ensure!(crc32fast::hash(&bytes).to_be_bytes() == *sum, "its checksum is wrong");
            }
            Codec::Zstandard => {
                zstd::Decoder::with_buffer(packed)?.take(most).read_to_end(&mut bytes)?;
            }
        }
        ensure!(bytes.len() <= limit, too_large(limit));
        Ok(bytes.into())
    }
}

fn too_large(limit: usize) -> String {
    format!("it has over {} MiB, which a larger `maxRecordSize` would allow", limit >> 20)
}

/// Why a header or a block's start cannot be read.
enum Stop {
    NeedsMore,
    Invalid(String),
}

impl Stop {
    fn sort<T>(read: Result<T, Stop>) -> Result<Option<T>, String> {
        match read {
            Ok(read) => Ok(Some(read)),
            Err(Stop::NeedsMore) => Ok(None),
            Err(Stop::Invalid(why)) => Err(why),
        }
    }
}

fn long(rest: &mut &[u8]) -> Result<i64, Stop> {
    let number = varint::take(rest).map_err(|why| Stop::Invalid(why.into()))?;
    number.map(varint::unzigzag).ok_or(Stop::NeedsMore)
}

fn size(rest: &mut &[u8]) -> Result<usize, Stop> {
    let number = long(rest)?;
    let size = i32::try_from(number).ok().and_then(|number| number.try_into().ok());
    size.ok_or_else(|| Stop::Invalid(format!("it gives {number} for a size")))
}

fn take<'a>(rest: &mut &'a [u8], count: usize) -> Result<&'a [u8], Stop> {
    rest.split_off(..count).ok_or(Stop::NeedsMore)
}

struct Header<'a> {
    schema: &'a [u8],
    codec: &'a [u8],
    marker: Marker,
}

fn header<'a>(rest: &mut &'a [u8]) -> Result<Header<'a>, Stop> {
    if !MAGIC.starts_with(&rest[..rest.len().min(MAGIC.len())]) {
        return Err(Stop::Invalid("this is not an Avro container file".into()));
    }
    take(rest, MAGIC.len())?;
    let mut header = Header { schema: b"", codec: b"null", marker: Marker::default() };
    while let count = long(rest)?
        && count != 0
    {
        // The size of these entries in bytes follows.
        if count < 0 {
            long(rest)?;
        }
        for _ in 0..count.unsigned_abs() {
            let mut bytes = || size(rest).and_then(|size| take(rest, size));
            match (bytes()?, bytes()?) {
                (SCHEMA_KEY, schema) => header.schema = schema,
                (CODEC_KEY, codec) => header.codec = codec,
                _ => {}
            }
        }
    }
    header.marker.copy_from_slice(take(rest, size_of::<Marker>())?);
    Ok(header)
}

/// The schema's text, if a file's start has a whole header.
pub(super) fn schema_in(mut start: &[u8]) -> Option<&[u8]> {
    header(&mut start).ok().map(|header| header.schema)
}

/// The number of a block's records, and of their bytes.
fn block_start(rest: &mut &[u8]) -> Result<(usize, usize), Stop> {
    Ok((size(rest)?, size(rest)?))
}

pub struct ContainerReader {
    decoder: AvroDecoder,
    /// From the header.
    file: Option<(Codec, Marker)>,
    /// `maxRecordSize`.
    limit: usize,
}

impl ContainerReader {
    pub fn new(values: &Values, decoder: AvroDecoder) -> ContainerReader {
        ContainerReader { decoder, file: None, limit: record_limit(values) }
    }

    fn block_limit(&self) -> usize {
        MAX_BLOCK.max(self.limit + FULL_BLOCK)
    }
}

fn record_limit(values: &Values) -> usize {
    values.size("maxRecordSize").unwrap_or_default() as usize
}

impl Frames for ContainerReader {
    fn noun(&self) -> &'static str {
        if self.awaits_header() { "header" } else { "block" }
    }

    fn awaits_header(&self) -> bool {
        self.file.is_none()
    }

    fn measure(&self, bytes: &[u8]) -> Result<Option<Frame>, String> {
        let (mut rest, limit) = (bytes, self.block_limit());
        let Some((_, marker)) = self.file else {
            return match Stop::sort(header(&mut rest))? {
                None if bytes.len() > limit => Err(too_large(limit)),
                None => Ok(None),
                Some(_) => {
                    let length = (bytes.len() - rest.len()) as u64;
                    Ok(Some(Frame { length, records: 0, refusal: None }))
                }
            };
        };
        let Some((records, size)) = Stop::sort(block_start(&mut rest))? else { return Ok(None) };
        let refusal = (size > limit).then(|| passed_over(&too_large(limit), size as u64));
        let end = rest.get(size..size + marker.len());
        if refusal.is_none() && end.is_some_and(|end| end != marker) {
            return Err("it does not end in the file's sync marker".into());
        }
        let length = (bytes.len() - rest.len() + size + marker.len()) as u64;
        Ok(Some(Frame { length, records: records as u64, refusal }))
    }

    fn open(&mut self, mut frame: &[u8], found: Finding) -> Result<(), String> {
        const CUT: &str = "it is cut short";
        let Some((codec, _)) = self.file else {
            let Header { schema, codec, marker } = Stop::sort(header(&mut frame))?.ok_or(CUT)?;
            let layout = Layout::parse(&String::from_utf8_lossy(schema), &[]);
            let planned = layout.and_then(|layout| self.decoder.set_writer(layout));
            planned.map_err(|why| format!("the schema in its header cannot be used: {why}"))?;
            self.file = Some((Codec::named(codec)?, marker));
            return Ok(());
        };
        let (count, size) = Stop::sort(block_start(&mut frame))?.ok_or(CUT)?;
        let lost = |why: String| format!("its {count} records cannot be read: {why}");
        let block = codec.unpack(&frame[..size], self.block_limit());
        let block = block.map_err(|error| lost(error.to_string()))?;
        // No row comes from a block that turns out to be damaged further on.
        for (record, index) in self.decoder.split(&block, count).map_err(lost)?.into_iter().zip(0..)
        {
            let row = match record.len() <= self.limit {
                true => self.decoder.read(None, record),
                false => Err(too_long(self.limit)),
            };
            found(index, record, row);
        }
        Ok(())
    }
}

pub struct ContainerWriter {
    encoder: AvroEncoder,
    codec: Codec,
    block: Vec<u8>,
}

impl ContainerWriter {
    /// `compression` is FileOutput's, which chooses the codec unless the SerDe does.
    pub fn new(
        values: &Values,
        columns: &[Column],
        zone: &Zone,
        compression: Option<&str>,
    ) -> Result<ContainerWriter> {
        ensure!(!values.is_set("registry.url"), crate::format::NOT_A_STREAM);
        let codec = values.choice("codec").unwrap_or(match compression {
            Some("gzip") => "deflate",
            Some("zstd") => "zstandard",
            _ => "null",
        });
        let codec = Codec::named(codec.as_bytes()).map_err(Error::msg)?;
        let encoder = AvroEncoder::new(values, columns, zone)?;
        Ok(ContainerWriter { encoder, codec, block: Vec::new() })
    }

    fn write_block(&mut self, count: i64, marker: &Marker, mut out: &File) -> Result<()> {
        let mut bytes = Vec::new();
        put_long(count, &mut bytes);
        put_bytes(&self.codec.pack(&self.block)?, None, &mut bytes);
        bytes.extend(marker);
        self.block.clear();
        Ok(out.write_all(&bytes)?)
    }
}

impl FileFormat for ContainerWriter {
    fn extension(&self) -> &'static str {
        "avro"
    }

    fn check(&mut self, row: &[Value]) -> Result<(), String> {
        self.block.clear();
        self.encoder.encode(row, &mut self.block)
    }

    fn write(&mut self, rows: &mut dyn Iterator<Item = Result<Row>>, mut out: &File) -> Result<()> {
        let marker = fastrand::u128(..).to_le_bytes();
        let mut header = MAGIC.to_vec();
        put_long(2, &mut header);
        let (schema, codec) = (self.encoder.schema.as_bytes(), self.codec.name().as_bytes());
        for part in [SCHEMA_KEY, schema, CODEC_KEY, codec] {
            put_bytes(part, None, &mut header);
        }
        put_long(0, &mut header);
        header.extend(marker);
        out.write_all(&header)?;
        self.block.clear();
        let mut count = 0;
        for row in rows {
            self.encoder.encode(&row?, &mut self.block).map_err(Error::msg)?;
            count += 1;
            if self.block.len() >= FULL_BLOCK {
                self.write_block(std::mem::take(&mut count), &marker, out)?;
            }
        }
        if count > 0 { self.write_block(count, &marker, out) } else { Ok(()) }
    }
}
