//! Turns a Kafka record into rows: its value by the SerDe, and the rest by METADATA columns.

use std::rc::Rc;

use anyhow::{Result, bail};

use super::fetch::Record;
use super::key;
use super::message::pick;
use super::start::PartitionId;
use crate::connector::{Origin, Reject, SourceOutput, SourceSpec};
use crate::format::fit::fit_column;
use crate::format::{self, Decoder, Envelope, Input, Side};
use crate::value::{Column, RowBuffer, RowKind, Type, Value, Zone};

enum Item {
    Key,
    Timestamp,
    Topic,
    Partition,
    Offset,
    Header(String),
    Headers,
    LeaderEpoch,
    TimestampType,
}

impl Item {
    fn named(name: &str, ty: Type) -> Result<Item> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "key" => Item::Key,
            "timestamp" => Item::Timestamp,
            "topic" => Item::Topic,
            "partition" => Item::Partition,
            "offset" => Item::Offset,
            "headers" if ty == super::message::headers_type() => Item::Headers,
            "leader-epoch" => Item::LeaderEpoch,
            "timestamp-type" => Item::TimestampType,
            lower if lower.starts_with("header.") => Item::Header(name["header.".len()..].into()),
            _ => bail!("KafkaInput has no METADATA '{name}'"),
        })
    }

    fn read(&self, at: &Located, ty: Type) -> Option<Value> {
        let text = |bytes: Option<&[u8]>| match bytes {
            Some(bytes) if ty == Type::Bytes => Some(Value::Bytes(bytes.into())),
            Some(bytes) => std::str::from_utf8(bytes).ok().map(Value::from),
            None => Some(Value::Null),
        };
        match self {
            Item::Key => text(at.record.key),
            Item::Timestamp => Some(at.record.timestamp().map_or(Value::Null, Value::Timestamp)),
            Item::Topic => Some(at.id.topic.as_str().into()),
            Item::Partition => Some(Value::Int(at.id.number)),
            Item::Offset => Some(Value::Long(at.record.offset)),
            Item::Header(name) => text(at.record.header(name)),
            Item::Headers => Some(Value::map(at.record.headers().map(|(name, value)| {
                (
                    Value::from(&*String::from_utf8_lossy(name)),
                    value.map_or(Value::Null, |it| Value::Bytes(it.into())),
                )
            }))),
            Item::LeaderEpoch => Some(at.record.leader_epoch().map_or(Value::Null, Value::Int)),
            Item::TimestampType => Some(at.record.timestamp_type().into()),
        }
    }
}

pub struct Rows {
    /// None if every column is METADATA.
    decoder: Option<Box<dyn Decoder>>,
    /// Where the SerDe's columns go in the row.
    places: Vec<usize>,
    metadata: Vec<(usize, Column, Item)>,
    /// The key's own SerDe, and where its columns go. They are then not among `metadata`.
    key: Option<(Box<dyn Decoder>, Vec<usize>)>,
    has_key: bool,
    /// The rows end in their kind, which the value's SerDe gives unless they are upserts.
    updates: bool,
    are_upserts: bool,
    /// The value has the key's columns too, so only a tombstone's key is read.
    is_key_repeated: bool,
    skips_tombstones: bool,
    row: Vec<Value>,
    block: RowBuffer,
    zone: Zone,
    input: Rc<Input>,
}

/// Rows that are yet to be handed over, as one block.
struct Gathered<'a, 'b> {
    rows: &'b mut RowBuffer,
    origins: Vec<Located<'a>>,
    partition: usize,
    out: &'b mut dyn SourceOutput,
}

impl<'a> Gathered<'a, '_> {
    #[inline]
    fn add(&mut self, row: &[Value], origin: &Located<'a>) {
        if self.rows.is_full() {
            self.hand_over();
        }
        self.rows.next_row().iter_mut().zip(row).for_each(|(place, it)| place.clone_from(it));
        self.origins.push(*origin);
    }

    /// Gives the output, which has then had every row.
    fn hand_over(&mut self) -> &mut dyn SourceOutput {
        let (rows, origins) = (self.rows.take(), &self.origins);
        if !rows.is_empty() {
            self.out.rows(self.partition, rows, &|index, why| origins[index].reject(why));
        }
        self.origins.clear();
        self.out
    }

    fn watermark(&mut self) -> Option<i64> {
        let partition = self.partition;
        self.hand_over().watermark(partition)
    }
}

#[derive(Clone, Copy)]
struct Located<'a> {
    record: &'a Record<'a>,
    id: &'a PartitionId,
    side: Side,
}

impl Origin for Located<'_> {
    fn reject(&self, reason: String) -> Reject {
        let origin = format!("{}@{}", self.id, self.record.offset);
        Reject::new(reason, origin, self.record.value.unwrap_or_default())
    }
}

impl Envelope for Located<'_> {
    fn side(&self) -> Side {
        self.side
    }

    fn topic(&self) -> &str {
        &self.id.topic
    }

    fn header(&self, name: &str) -> Option<&[u8]> {
        self.record.header(name)
    }
}

impl Rows {
    pub fn new(spec: &SourceSpec, zone: &Zone) -> Result<Rows> {
        let mut metadata = Vec::new();
        let mut places = Vec::new();
        let are_upserts = format::are_upserts(&spec.serde, &spec.columns);
        for (place, column) in RowKind::strip(&spec.columns, are_upserts).iter().enumerate() {
            match spec.metadata.iter().find(|(index, _)| *index == place) {
                Some((_, name)) => {
                    metadata.push((place, column.clone(), Item::named(name, column.ty)?))
                }
                None => places.push(place),
            }
        }
        let open = |serde, places: &[usize]| {
            format::decoder(serde, &pick(&spec.columns, places), &pick(&spec.needed, places), zone)
        };
        let decoder = (!places.is_empty()).then(|| open(&spec.serde, &places)).transpose()?;
        let is_key = |item: &Item| matches!(item, Item::Key);
        let has_key = metadata.iter().any(|(.., item)| is_key(item));
        let (key_serde, mut key) = (key::serde(&spec.connector), None);
        let repeated = spec.connector.get("key").map(|list| key::columns(list, &spec.columns));
        let (is_key_repeated, updates) = (repeated.is_some(), RowKind::ends(&spec.columns));
        if let Some(serde) = &key_serde {
            let keys = metadata.extract_if(.., |(.., item)| is_key(item));
            let places = repeated.unwrap_or(Ok(keys.map(|(place, ..)| place).collect()));
            let places = places.map_err(anyhow::Error::msg)?;
            key = Some((open(serde, &places)?, places));
        }
        let (row, input) = (vec![Value::Null; spec.columns.len()], Input::current());
        Ok(Rows {
            decoder,
            places,
            metadata,
            key,
            has_key,
            updates,
            are_upserts,
            is_key_repeated,
            skips_tombstones: super::properties::INPUT
                .definition
                .open(&spec.connector)?
                .flag("skipTombstones"),
            block: RowBuffer::new(row.len()),
            row,
            zone: zone.clone(),
            input,
        })
    }

    /// Reads records of one partition, which has this number in the output.
    pub fn read<'a>(
        &mut self,
        records: &'a [Record<'a>],
        (id, partition): (&'a PartitionId, usize),
        out: &mut dyn SourceOutput,
    ) {
        let mut rows = std::mem::replace(&mut self.block, RowBuffer::new(0));
        let origins = Vec::with_capacity(RowBuffer::MOST_ROWS);
        let mut out = Gathered { rows: &mut rows, origins, partition, out };
        for records in records.chunks(RowBuffer::MOST_ROWS) {
            let done = self.decode_plain(records, (id, partition), out.hand_over());
            for record in &records[done..] {
                let at = Located { record, id, side: Side::Value };
                if let Err(reason) = self.decode(&at, &mut out) {
                    out.hand_over().reject(at.reject(reason));
                }
            }
        }
        out.hand_over();
        self.block = rows;
    }

    /// Where a row is just its record's value, reads the first records together. Gives how many.
    fn decode_plain(
        &mut self,
        records: &[Record],
        (id, partition): (&PartitionId, usize),
        out: &mut dyn SourceOutput,
    ) -> usize {
        let is_bare = self.places.len() == self.row.len() && self.key.is_none();
        let decoder = self.decoder.as_mut().filter(|_| is_bare && !self.input.needs_watermark());
        let Some(decoder) = decoder else { return 0 };
        let (values, mut rest) = (Vec::from_iter(records.iter().map_while(|it| it.value)), records);
        decoder.decode_plain(&values, &mut |rows| {
            let at = |index: usize| Located { record: &rest[index], id, side: Side::Value };
            out.rows(partition, rows, &|index, why| at(index).reject(why));
            rest = &rest[rows.len()..];
        })
    }

    fn decode<'a>(&mut self, at: &Located<'a>, out: &mut Gathered<'a, '_>) -> Result<(), String> {
        let Rows { decoder, places, metadata, key, has_key, row, zone, input, .. } = self;
        let is_tombstone = at.record.value.is_none();
        if self.are_upserts {
            let kind = if is_tombstone { RowKind::Delete } else { RowKind::UpdateAfter };
            if is_tombstone && at.record.key.is_none() {
                return Err("it has neither a key nor a value".into());
            }
            row.fill(Value::Null);
            row.last_mut().into_iter().for_each(|last| *last = kind.value());
        } else if is_tombstone && (self.updates || self.skips_tombstones) {
            // Among changes, the event before it has deleted the row.
            return Ok(());
        }
        input.before_record(|| out.watermark());
        if let Some((decoder, places)) =
            key.as_mut().filter(|_| is_tombstone || !self.is_key_repeated)
        {
            read_key(decoder.as_mut(), places, at, row).map_err(|why| format!("the key: {why}"))?;
        }
        for (place, column, item) in metadata.iter() {
            let value = item.read(at, column.ty);
            let value = value.ok_or_else(|| format!("column `{}` is not UTF-8", column.name))?;
            row[*place] =
                if value.parts().is_some() { value } else { fit_column(value, column, zone)? };
        }
        match (decoder, at.record.value) {
            (Some(decoder), Some(value)) if places.len() == row.len() => {
                decoder.decode_message(at, value, &mut |row| out.add(row, at))
            }
            (Some(decoder), Some(value)) => decoder.decode_message(at, value, &mut |decoded| {
                places.iter().zip(decoded).for_each(|(&place, value)| row[place] = value.clone());
                out.add(row, at);
            }),
            (_, None) if self.are_upserts => {
                out.add(row, at);
                Ok(())
            }
            // A tombstone says only that its key is gone, which is nothing without the key.
            (Some(_), None) if !*has_key => Ok(()),
            _ => {
                places.iter().for_each(|&place| row[place] = Value::Null);
                out.add(row, at);
                Ok(())
            }
        }
    }
}

/// A message without a key has NULL in all its columns.
fn read_key(
    decoder: &mut dyn Decoder,
    places: &[usize],
    at: &Located,
    row: &mut [Value],
) -> Result<(), String> {
    let Some(key) = at.record.key else {
        places.iter().for_each(|&place| row[place] = Value::Null);
        return Ok(());
    };
    let mut rows = 0;
    decoder.decode_message(&Located { side: Side::Key, ..*at }, key, &mut |decoded| {
        places.iter().zip(decoded).for_each(|(&place, value)| row[place] = value.clone());
        rows += 1;
    })?;
    if rows == 1 { Ok(()) } else { Err(format!("it gives {rows} rows, not one")) }
}
