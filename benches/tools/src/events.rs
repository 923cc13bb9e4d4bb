//! Writes Nexmark's events as nested JSON, in its own mix and at its own sizes.

use std::io::Write;
use std::path::Path;

use nexmark::EventGenerator;
use nexmark::event::Event;
use serde_json::to_string as json;

use crate::Result;
use crate::generate::{Stream, config};

/// Prints the number of events, as JSON.
pub fn run(count: usize, folder: &Path) -> Result<()> {
    let mut events = Stream::create(&folder.join("events"), "json")?;
    for event in EventGenerator::new(config()).take(count) {
        match event {
            Event::Person(p) => writeln!(
                events.file(p.id),
                r#"{{"kind":0,"person":{{"id":{},"name":{},"email":{},"card":{},"city":{},"state":{},"made":"{}","extra":{}}}}}"#,
                p.id,
                json(&p.name)?,
                json(&p.email_address)?,
                json(&p.credit_card)?,
                json(&p.city)?,
                json(&p.state)?,
                timestamp(p.date_time)?,
                json(&p.extra)?
            )?,
            Event::Auction(a) => writeln!(
                events.file(a.id),
                r#"{{"kind":1,"auction":{{"id":{},"item":{},"description":{},"first_bid":{},"reserve":{},"made":"{}","expires":"{}","seller":{},"category":{},"extra":{}}}}}"#,
                a.id,
                json(&a.item_name)?,
                json(&a.description)?,
                a.initial_bid,
                a.reserve,
                timestamp(a.date_time)?,
                timestamp(a.expires)?,
                a.seller,
                a.category,
                json(&a.extra)?
            )?,
            Event::Bid(b) => writeln!(
                events.file(b.auction),
                r#"{{"kind":2,"bid":{{"auction":{},"bidder":{},"price":{},"channel":{},"url":{},"made":"{}","extra":{}}}}}"#,
                b.auction,
                b.bidder,
                b.price,
                json(&b.channel)?,
                json(&b.url)?,
                timestamp(b.date_time)?,
                json(&b.extra)?
            )?,
        }
    }
    println!(r#"{{"events": {}}}"#, events.finish()?);
    Ok(())
}

fn timestamp(millis: u64) -> Result<impl std::fmt::Display> {
    Ok(jiff::Timestamp::from_millisecond(millis.try_into()?)?.strftime("%F %T%.3f"))
}
