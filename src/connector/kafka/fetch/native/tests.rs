use std::io::Write;

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::fetch_response::AbortedTransaction;
use openssl::hash::MessageDigest;

use super::batch::{Cursor, split};
use super::connection::Address;
use super::sasl::Password;
use super::*;
use crate::connector::kafka::client::Client;
use crate::connector::kafka::fetch::config;
use crate::properties::Configured;
use crate::value::varint;

const TRANSACTIONAL: i16 = 0x10;
const MARKER: i16 = 0x30;

fn sized(bytes: &[u8], out: &mut Vec<u8>) {
    varint::put(varint::zigzag(bytes.len() as i64), out);
    out.extend(bytes);
}

/// A batch that covers `span` offsets, and has a record with this key at each of `deltas`.
fn batch(
    base: i64,
    span: i32,
    deltas: &[i32],
    (attributes, producer): (i16, i64),
    key: &[u8],
) -> Vec<u8> {
    let mut records = Vec::new();
    for &delta in deltas {
        let mut record = vec![0, 0];
        varint::put(varint::zigzag(delta.into()), &mut record);
        sized(key, &mut record);
        sized((base + i64::from(delta)).to_string().as_bytes(), &mut record);
        record.push(0);
        sized(&record, &mut records);
    }
    let mut checked = Vec::new();
    checked.put_i16(attributes);
    checked.put_i32(span - 1);
    [7, 7, producer].into_iter().for_each(|number| checked.put_i64(number));
    checked.put_bytes(0, 6);
    checked.put_i32(deltas.len() as i32);
    checked.extend(compressed(attributes & 7, records));
    let mut whole = Vec::new();
    whole.put_i64(base);
    whole.put_i32(checked.len() as i32 + 9);
    whole.put_i32(3);
    whole.put_u8(2);
    whole.put_u32(crc_fast::crc32_iscsi(&checked));
    [whole, checked].concat()
}

fn compressed(codec: i16, records: Vec<u8>) -> Vec<u8> {
    match codec {
        0 => records,
        1 => {
            let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            gzip.write_all(&records).unwrap();
            gzip.finish().unwrap()
        }
        2 => snap::raw::Encoder::new().compress_vec(&records).unwrap(),
        3 => {
            let mut lz4 = lz4_flex::frame::FrameEncoder::new(Vec::new());
            lz4.write_all(&records).unwrap();
            lz4.finish().unwrap()
        }
        _ => zstd::encode_all(&records[..], 1).unwrap(),
    }
}

/// A partition's batches by their last offsets, with what a reader of committed records sees.
#[derive(Default)]
struct Log {
    batches: Vec<(i64, Vec<u8>)>,
    /// Each aborted transaction's producer, first offset and marker's offset.
    aborted: Vec<(i64, i64, i64)>,
    visible: Vec<i64>,
    end: i64,
}

impl Log {
    /// Producers interleave, and compaction has taken some of their records.
    fn random(rng: &mut fastrand::Rng) -> Log {
        let (mut log, mut open) = (Log::default(), HashMap::<i64, (i64, Vec<i64>)>::new());
        for _ in 0..rng.usize(1..30) {
            let producer = rng.i64(0..4);
            if rng.bool()
                && let Some(transaction) = open.remove(&producer)
            {
                log.end_transaction(producer, transaction, rng.bool());
                continue;
            }
            let (base, span) = (log.end, *rng.choice(&[1, 3, 600]).unwrap());
            let deltas = Vec::from_iter((0..span).filter(|_| rng.usize(..4) > 0));
            let attributes = rng.i16(0..=4) | if producer > 0 { TRANSACTIONAL } else { 0 };
            log.append(span, batch(base, span, &deltas, (attributes, producer), b"k"));
            let offsets = match producer {
                0 => &mut log.visible,
                _ => &mut open.entry(producer).or_insert((base, Vec::new())).1,
            };
            offsets.extend(deltas.iter().map(|delta| base + i64::from(*delta)));
        }
        for producer in 1..4 {
            open.remove(&producer)
                .into_iter()
                .for_each(|it| log.end_transaction(producer, it, rng.bool()));
        }
        log.visible.sort();
        log
    }

    fn append(&mut self, span: i32, batch: Vec<u8>) {
        self.end += i64::from(span);
        self.batches.push((self.end - 1, batch));
    }

    fn end_transaction(&mut self, producer: i64, (first, offsets): (i64, Vec<i64>), commits: bool) {
        match commits {
            true => self.visible.extend(offsets),
            false => self.aborted.push((producer, first, self.end)),
        }
        self.append(1, batch(self.end, 1, &[0], (MARKER, producer), &[0, 0, 0, commits.into()]));
    }

    /// As a broker answers: one whole batch, and then so many more bytes.
    fn fetch(&self, offset: i64, more: usize) -> (Bytes, Vec<AbortedTransaction>) {
        let batches = Vec::from_iter(self.batches.iter().filter(|it| it.0 >= offset));
        let bytes = batches.iter().flat_map(|it| &it.1).take(batches[0].1.len() + more);
        let aborted =
            self.aborted.iter().filter(|it| it.2 >= offset).map(|&(producer, first, _)| {
                AbortedTransaction::default()
                    .with_producer_id(producer.into())
                    .with_first_offset(first)
            });
        (bytes.copied().collect(), aborted.collect())
    }
}

/// The offsets of the records that the source gets, or else the reason for declining.
fn offsets(batches: Vec<Batch>) -> Result<Vec<i64>, String> {
    let (mut queue, mut offsets) = (batches.into_iter().map(Item::Batch).collect(), Vec::new());
    loop {
        let mut taken = Vec::new();
        let count = take_front(&mut queue, &mut taken);
        let all = read(&taken, count);
        // The source would take an empty one for a reason to sleep.
        assert!(count <= RECORDS_PER_TAKE && (!all.is_empty() || queue.is_empty()));
        for fetched in all {
            match fetched {
                Fetched::Record(record) => {
                    record.headers().for_each(drop);
                    offsets.push(record.offset);
                }
                Fetched::Declined(why) => return Err(why),
                _ => panic!("only batches were queued"),
            }
        }
        if taken.is_empty() {
            return Ok(offsets);
        }
    }
}

#[test]
fn fetches_of_any_size_from_any_offset_give_just_the_committed_records() {
    for seed in 0..100 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let log = Log::random(&mut rng);
        let start = rng.i64(0..log.end);
        let (mut cursor, mut read) = (Cursor::at(start), Vec::new());
        while cursor.offset < log.end {
            let (bytes, aborted) =
                log.fetch(cursor.offset, *rng.choice(&[0, 5, 20, 300, 9000]).unwrap());
            let haul = split(bytes, cursor, aborted, true).unwrap();
            cursor = haul.next;
            read.extend(offsets(haul.batches).unwrap());
        }
        assert_eq!(cursor, Cursor { offset: log.end, last_epoch: Some(3) }, "seed {seed}");
        assert!(read.iter().eq(log.visible.iter().filter(|it| **it >= start)), "seed {seed}");
    }
}

#[test]
fn damage_is_declined_and_never_panics() {
    let read = |bytes: &[u8], checks_crcs| {
        let split = split(bytes.to_vec().into(), Cursor::at(0), Vec::new(), checks_crcs);
        offsets(split.map_err(|why| why.to_string())?.batches)
    };
    for codec in 0..=4 {
        let whole = batch(0, 3, &[0, 1, 2], (codec, -1), b"key");
        assert_eq!(read(&whole, true), Ok(vec![0, 1, 2]));
        for (at, flip) in (0..whole.len()).flat_map(|at| [1, 0x80, 0xff].map(|flip| (at, flip))) {
            let mut damaged = whole.clone();
            damaged[at] ^= flip;
            let _ = read(&damaged, false);
            // The checksum begins after the offset, the length and the leader's epoch.
            assert!(read(&damaged, true).is_err() || at < 16, "codec {codec}, byte {at}");
        }
    }
    let mut old = batch(0, 1, &[0], (0, -1), b"");
    old[16] = 1;
    assert!(read(&old, true).unwrap_err().contains("before Kafka 0.11"));
}

#[test]
fn scram_gives_the_example_of_rfc_7677() {
    let nonce = "rOprNGfwEbeRWgbNEkqO";
    let both = format!("{nonce}%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0");
    let log_in = |password: &str, both: &str| {
        let mut said = Vec::new();
        let mut answers = vec![
            "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=".into(),
            format!("r={both},s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096"),
        ];
        let login = Password { user: "user".into(), password: password.into() };
        let outcome = login.scram(MessageDigest::sha256(), nonce, |message| {
            said.push(String::from_utf8(message.into()).unwrap());
            Ok(answers.pop().unwrap().into())
        });
        outcome.map(|()| said).map_err(|why| why.to_string())
    };
    let proof = "dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";
    assert_eq!(
        log_in("pencil", &both).unwrap(),
        [format!("n,,n=user,r={nonce}"), format!("c=biws,r={both},p={proof}")]
    );
    assert!(log_in("pen", &both).unwrap_err().contains("does not know the password"));
    assert!(log_in("pencil", "replayed").unwrap_err().contains("not sound"));
}

#[test]
fn addresses_are_read_as_librdkafka_reads_them() {
    let read = |text| Address::parse(text).map(|it| (it.host, it.port));
    assert_eq!(read("kafka_1.example.com:9093"), Some(("kafka_1.example.com".into(), 9093)));
    assert_eq!(read("SASL_SSL://kafka"), Some(("kafka".into(), 9092)));
    assert_eq!(read("[::1]:80"), Some(("::1".into(), 80)));
    assert_eq!(read("kafka:port"), None);
}

#[test]
fn a_setting_that_only_the_library_follows_is_declined() {
    let options = |settings: &[(&str, &str)]| {
        let connector =
            Configured::new("KafkaInput", &[&[("brokers", "a:1, b:2")], settings].concat());
        let client = Client::of(&connector).unwrap();
        Options::of(&config(&client, "group"), &client).map_err(|why| why.to_string())
    };
    let usual = options(&[]).unwrap();
    assert!(usual.reads_committed && usual.checks_crcs && usual.bootstrap.len() == 2);
    let tuned =
        [("kafka.isolation.level", "READ_UNCOMMITTED"), ("kafka.max.partition.fetch.bytes", "77")];
    let tuned = options(&tuned).unwrap();
    assert_eq!((tuned.reads_committed, tuned.partition_bytes), (false, 77));
    assert!(options(&[("kafka.client.dns.lookup", "use_all_dns_ips")]).is_ok());
    for name in ["kafka.ssl.crl.location", "kafka.ssl.curves.list", "kafka.client.rack"] {
        assert_eq!(options(&[(name, "x")]).err(), Some(format!("{name} is set")));
    }
}
