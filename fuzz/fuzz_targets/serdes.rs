//! Any bytes give rows or rejects in every format, however they arrive, and the rows can be
//! written. The first byte chooses among the streams of `streams.cql`, or else is `SAMPLE`.
#![no_main]

use std::cell::RefCell;
use std::fs::{self, File};

use stormcql::cli::script::{Overrides, compile_quietly};
use stormcql::connector::SourceSpec;
use stormcql::descriptor::ComponentKind;
use stormcql::format::infer::infer;
use stormcql::format::{self, Decoder, Encoder, Reader, Receiver, Record};
use stormcql::value::{Needed, Value, Zone};

/// The bytes are a file for `infer`.
const SAMPLE: u8 = 255;

struct Stream {
    spec: SourceSpec,
    zone: Zone,
    decoder: Box<dyn Decoder>,
    encoder: Option<Box<dyn Encoder>>,
}

thread_local!(static STREAMS: RefCell<Vec<Stream>> = RefCell::new(streams()));

fn streams() -> Vec<Stream> {
    let script = include_str!("../streams.cql");
    let descriptor = compile_quietly("streams.cql", script, &[], &Overrides::default()).unwrap();
    let mut components = descriptor.components;
    components.sort_by(|a, b| a.id.cmp(&b.id));
    let streams = components.into_iter().filter_map(|component| {
        let (ComponentKind::Source { spec, .. }, zone) = (component.kind, component.zone) else {
            return None;
        };
        let decoder = format::decoder(&spec.serde, &spec.columns, &spec.needed, &zone).unwrap();
        let encoder = format::encoder(&spec.serde, &spec.columns, &zone).ok();
        Some(Stream { spec, zone, decoder, encoder })
    });
    streams.collect()
}

/// The line of each record, and its needed values unless it was rejected.
struct Found<'a>(&'a [Needed], Vec<(u64, Option<Vec<Value>>)>);

impl Receiver for Found<'_> {
    fn row(&mut self, row: &[Value], _: &[u8], line: u64) -> bool {
        let needed = row.iter().zip(self.0).filter(|(_, needed)| **needed == Needed::Yes);
        self.1.push((line, Some(needed.map(|(value, _)| value.clone()).collect())));
        true
    }

    fn reject(&mut self, _: String, _: &[u8], line: u64) {
        self.1.push((line, None));
    }

    fn warn(&mut self, _: &str, _: u64) {}
}

/// None if the whole file is refused.
fn read_file(
    stream: &Stream,
    mut bytes: &[u8],
    piece: usize,
) -> Option<Vec<(u64, Option<Vec<Value>>)>> {
    let SourceSpec { serde, columns, needed, .. } = &stream.spec;
    let mut reader = Reader::new(serde, columns, needed, &stream.zone, None).unwrap();
    let mut found = Found(needed, Vec::new());
    while reader.fill(&mut bytes, piece).unwrap() > 0 {
        reader.read(u64::MAX, true, &mut found).ok()?;
    }
    reader.finish();
    reader.read(u64::MAX, true, &mut found).ok().map(|()| found.1)
}

/// `infer` reads text itself. Parquet is read here, with the columns that it finds.
fn read_sample(bytes: &[u8]) -> Option<()> {
    let open = || {
        let path = std::env::temp_dir().join(format!("stormcql-fuzz-{}", std::process::id()));
        fs::write(&path, bytes)?;
        File::open(&path).and_then(|file| fs::remove_file(&path).map(|()| file))
    };
    let inferred = infer(bytes, true, open).ok()?;
    let opener = format::file_opener(&inferred.serde, &Zone::utc()).unwrap()?;
    let columns = Vec::from_iter(inferred.columns().cloned());
    let mut reader = opener(std::sync::Arc::new(open().unwrap())).ok()?;
    reader.select(&columns, &vec![Needed::Yes; columns.len()]).ok()?;
    // A few bytes can hold billions of rows.
    for _ in 0..1000 {
        if let Record::End = reader.next(&mut vec![Value::Null; columns.len()]).ok()? {
            break;
        }
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((choice, bytes)) = input.split_first() else { return };
    if *choice == SAMPLE {
        _ = read_sample(bytes);
        return;
    }
    STREAMS.with_borrow_mut(|streams| {
        let index = usize::from(*choice) % streams.len();
        let stream = &mut streams[index];
        _ = stream.decoder.decode(bytes, &mut |row| {
            row.iter().for_each(|value| value.write_text(&stream.zone, &mut Vec::new()));
            _ = stream.encoder.as_mut().map(|encoder| encoder.encode(row, &mut Vec::new()));
        });
        // A pattern takes too long to compile for each input.
        if stream.spec.serde.name != "RegexSerDe" {
            let (whole, in_pieces) =
                (read_file(stream, bytes, 1 << 16), read_file(stream, bytes, 3));
            assert!(whole.is_none() || in_pieces.is_none() || whole == in_pieces);
        }
    });
});
