//! Reads bids with other crates' JSON parsers, into a struct. Like stormcql, they are built for any
//! processor of their kind, which leaves sonic-rs with fewer vector instructions than it could use.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use crate::{Result, files};

#[derive(Deserialize)]
#[expect(dead_code, reason = "only the reading is timed")]
struct Bid<'a> {
    auction: i64,
    bidder: i64,
    price: i64,
    channel: &'a str,
    date_time: i64,
}

pub fn run(parser: &str, folder: &Path) -> Result<()> {
    let (mut line, mut buffers) = (Vec::new(), simd_json::Buffers::default());
    for path in files(folder)? {
        let mut file = BufReader::with_capacity(256 << 10, File::open(path)?);
        while file.read_until(b'\n', &mut line)? > 0 {
            black_box::<Bid>(match parser {
                "serde_json" => serde_json::from_slice(&line)?,
                "simd-json" => simd_json::serde::from_slice_with_buffers(&mut line, &mut buffers)?,
                "sonic-rs" => sonic_rs::from_slice(&line)?,
                _ => return Err(format!("there is no parser {parser}").into()),
            });
            line.clear();
        }
    }
    Ok(())
}
