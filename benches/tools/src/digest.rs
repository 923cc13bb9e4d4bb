//! Sums up a folder of rows, whatever their order and however each engine spells a value. A line is
//! CSV, or a change as Debezium has it.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde_json::Value;

use crate::{Result, files};

/// Prints the number of rows that are left, and the sum of their hashes.
pub fn run(folder: &Path) -> Result<()> {
    let (mut rows, mut sum) = (0_i64, 0_i64);
    for path in files(folder)? {
        let partition = path.parent().unwrap_or(folder).strip_prefix(folder)?.to_string_lossy();
        for line in BufReader::new(File::open(&path)?).lines() {
            let (line, mut add) = (line?, |sign: i64, hash: u64| {
                rows += sign;
                sum = sum.wrapping_add(sign.wrapping_mul(hash as i64));
            });
            if line.starts_with('{') {
                changes(&line)?.into_iter().for_each(|(sign, hash)| add(sign, hash));
            } else {
                add(1, hash(&format!("{partition},{line}")));
            }
        }
    }
    println!("{rows} {sum:016x}");
    Ok(())
}

fn changes(line: &str) -> Result<Vec<(i64, u64)>> {
    let change: Value = serde_json::from_str(line)?;
    let hashed = |(sign, name): (i64, &str)| {
        let fields = Vec::from_iter(change[name].as_object()?.values().map(Value::to_string));
        Some((sign, hash(&fields.join(","))))
    };
    Ok([(-1, "before"), (1, "after")].into_iter().filter_map(hashed).collect())
}

/// No value of the benchmark's holds a comma or quote, or has more digits than a double.
fn hash(row: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    for field in row.split(',').map(|field| field.trim_matches('"')) {
        match field.parse().ok().or_else(|| millis(field)) {
            Some(number) => f64::to_bits(number).hash(&mut hasher),
            None => field.hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// Reads `2024-01-01 00:00:10.5` as UTC, whatever follows.
fn millis(text: &str) -> Option<f64> {
    let number = |range| text.get(range).and_then(|digits: &str| digits.parse::<i64>().ok());
    let (year, month, day) = (number(0..4)?, number(5..7)?, number(8..10)?);
    // With years that start in March, a leap day is the last of its year.
    let (year, month) = if month <= 2 { (year - 1, month + 9) } else { (year, month - 3) };
    let days =
        year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 719_469;
    let minutes = (days * 24 + number(11..13)?) * 60 + number(14..16)?;
    let seconds: f64 = text.get(17..)?.split([' ', 'Z']).next()?.parse().ok()?;
    Some(minutes as f64 * 60_000.0 + (seconds * 1000.0).round())
}

#[test]
fn spelling_does_not_count_but_values_do() {
    let row = hash("2024-01-01 00:00:10.500 +0000,a b,908.000");
    assert_eq!(hash("\"2024-01-01 00:00:10.5\",\"a b\",9.08E+2"), row);
    assert_eq!(hash("1704067210500,a b,908"), row);
    assert_ne!(hash("1704067210501,a b,908"), row);
    assert_ne!(hash("1704067210500,908,a b"), row);
}

#[test]
fn a_change_takes_back_what_it_replaces() {
    let update = changes(r#"{"before":{"k":"a","n":1},"after":{"k":"a","n":2.0},"op":"u"}"#);
    assert_eq!(update.unwrap(), [(-1, hash("a,1")), (1, hash("a,2"))]);
}
