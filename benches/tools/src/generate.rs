//! Writes Nexmark's events as CSV, without the padding that no query reads, and its bids as flat JSON.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;

use nexmark::EventGenerator;
use nexmark::config::NexmarkConfig;
use nexmark::event::{Bid, Event};

use crate::Result;

/// Each stream has this many files, as a topic has partitions.
const FILES: usize = 2;
/// 2024-01-01. The crate would start from the clock.
const BASE_TIME: u64 = 1_704_067_200_000;

pub struct Stream {
    files: Vec<BufWriter<File>>,
    rows: u64,
}

impl Stream {
    pub fn create(folder: &Path, ending: &str) -> Result<Stream> {
        fs::create_dir_all(folder)?;
        let create =
            |n| File::create(folder.join(format!("part-{n}.{ending}"))).map(BufWriter::new);
        Ok(Stream { files: (0..FILES).map(create).collect::<std::io::Result<_>>()?, rows: 0 })
    }

    /// One key's rows share a file, so that every engine sees them in the same order.
    pub fn file(&mut self, key: usize) -> &mut impl Write {
        self.rows += 1;
        let hash = (key as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
        &mut self.files[hash as usize % FILES]
    }

    /// Gives the number of rows.
    pub fn finish(mut self) -> Result<u64> {
        self.files.iter_mut().try_for_each(Write::flush)?;
        Ok(self.rows)
    }
}

pub fn config() -> NexmarkConfig {
    NexmarkConfig { base_time: BASE_TIME, ..NexmarkConfig::default() }
}

/// Prints each stream's number of rows, as JSON.
pub fn run(events: usize, folder: &Path) -> Result<()> {
    let config = NexmarkConfig {
        avg_person_byte_size: 0,
        avg_auction_byte_size: 0,
        avg_bid_byte_size: 0,
        ..config()
    };
    let mut person = Stream::create(&folder.join("person"), "csv")?;
    let mut auction = Stream::create(&folder.join("auction"), "csv")?;
    let mut bid = Stream::create(&folder.join("bid"), "csv")?;
    let mut json = Stream::create(&folder.join("json"), "json")?;
    for event in EventGenerator::new(config).take(events) {
        match event {
            Event::Person(p) => writeln!(
                person.file(p.id),
                "{},{},{},{},{},{},{}",
                p.id,
                p.name,
                p.email_address,
                p.credit_card,
                p.city,
                p.state,
                p.date_time
            )?,
            Event::Auction(a) => writeln!(
                auction.file(a.id),
                "{},{},{},{},{},{},{},{},{}",
                a.id,
                a.item_name,
                a.description,
                a.initial_bid,
                a.reserve,
                a.date_time,
                a.expires,
                a.seller,
                a.category
            )?,
            Event::Bid(Bid { auction, bidder, price, channel, date_time, .. }) => {
                writeln!(bid.file(auction), "{auction},{bidder},{price},{channel},{date_time}")?;
                writeln!(
                    json.file(auction),
                    r#"{{"auction":{auction},"bidder":{bidder},"price":{price},"channel":"{channel}","date_time":{date_time}}}"#
                )?
            }
        }
    }
    json.finish()?;
    let [person, auction, bid] = [person.finish()?, auction.finish()?, bid.finish()?];
    println!(r#"{{"person": {person}, "auction": {auction}, "bid": {bid}}}"#);
    Ok(())
}
