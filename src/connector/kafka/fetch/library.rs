//! Fetches through librdkafka, which knows every broker, format and setting.
//!
//! It stops fetching a full queue without throwing it away, as pausing would. The `rdkafka` crate
//! gives only single records, and no offset with a partition's end, so this calls the C API.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::ptr::{self, NonNull};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use crossbeam_channel::{Receiver, Sender};
use rdkafka::bindings as c;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::types::{RDKafkaMessage, RDKafkaQueue, RDKafkaRespErr};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::record::{Clock, Header, HeaderList, Headers};
use super::{Fetched, Fetcher, RECORDS_PER_TAKE, Record, config};
use crate::connector::kafka::client::{Client, creation_error};
use crate::connector::kafka::health::Health;
use crate::connector::kafka::partition::Partition;
use crate::connector::kafka::start::{PartitionId, TopicId};

struct Reports {
    health: Health,
    /// Whether the user asked for librdkafka's debugging.
    verbose: bool,
    /// For each topic, every id under which the client has fetched it.
    topic_ids: Mutex<HashMap<String, Vec<TopicId>>>,
}

impl ClientContext for Reports {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, message: &str) {
        // librdkafka follows a topic that is made again, at the old offsets, and says so only here.
        if let Some((topic, ids)) = message.split_once(" changed id from ")
            && let Some((topic, id)) = topic.rsplit(' ').next().zip(ids.rsplit(' ').next())
        {
            let mut topic_ids = self.topic_ids.lock().unwrap_or_else(PoisonError::into_inner);
            topic_ids.entry(topic.into()).or_default().push(TopicId::new(id));
        }
        if self.verbose || !matches!(level, RDKafkaLogLevel::Debug) {
            self.health.log(level, facility, message);
        }
    }

    fn error(&self, error: KafkaError, reason: &str) {
        self.health.error(error, reason);
    }
}

impl ConsumerContext for Reports {}

pub struct LibraryFetcher {
    // Fields drop in order: messages and queues go before their client, and it before what its
    // threads call.
    taken: Taken,
    slots: HashMap<usize, Slot>,
    consumer: BaseConsumer<Reports>,
    waker: Box<Sender<()>>,
    woken: Receiver<()>,
}

struct Slot {
    queue: Queue,
    id: PartitionId,
    topic_id: TopicId,
}

impl LibraryFetcher {
    pub fn new(client: &Client, group: &str, health: Health) -> Result<LibraryFetcher> {
        let verbose = client.get("debug").is_some();
        let reports = Reports { health, verbose, topic_ids: Mutex::default() };
        let consumer =
            config(client, group).create_with_context(reports).map_err(creation_error)?;
        let (waker, woken) = crossbeam_channel::bounded(1);
        let (taken, slots) = Default::default();
        Ok(LibraryFetcher { taken, slots, consumer, waker: Box::new(waker), woken })
    }

    /// Whether anything taken so far may come from another topic of this name.
    fn has_strayed(&self, slot: &Slot) -> bool {
        self.serve();
        let ids = self.consumer.context().topic_ids.lock().unwrap_or_else(PoisonError::into_inner);
        ids.get(&slot.id.topic).is_some_and(|ids| ids.iter().any(|it| it.differs(&slot.topic_id)))
    }
}

impl Fetcher for LibraryFetcher {
    fn is_reading(&self, slot: usize) -> bool {
        self.slots.contains_key(&slot)
    }

    fn start(&mut self, slot: usize, partition: &Partition) -> Result<()> {
        let id = &partition.id;
        let topic = CString::new(id.topic.as_str())?;
        let client = self.consumer.client().native_ptr();
        // SAFETY: the client is alive, and the name is a C string.
        let queue = unsafe { c::rd_kafka_queue_get_partition(client, topic.as_ptr(), id.number) };
        let queue = Queue(NonNull::new(queue).with_context(|| format!("cannot read {id}"))?);
        // SAFETY: the queue is alive, and stops calling `wake` before `self.waker` is dropped.
        unsafe {
            c::rd_kafka_queue_forward(queue.0.as_ptr(), ptr::null_mut());
            let waker = ptr::from_ref::<Sender<()>>(&self.waker).cast_mut().cast();
            c::rd_kafka_queue_cb_event_enable(queue.0.as_ptr(), Some(wake), waker);
        }
        let topic_id = partition.topic_id().clone();
        self.slots.insert(slot, Slot { queue, id: id.clone(), topic_id });
        Ok(self.consumer.incremental_assign(&list_of(id, partition.next)?)?)
    }

    fn stop(&mut self, slot: usize) -> Result<()> {
        let Some(id) = self.slots.remove(&slot).map(|it| it.id) else { return Ok(()) };
        Ok(self.consumer.incremental_unassign(&list_of(&id, 0)?)?)
    }

    fn serve(&self) {
        // SAFETY: the client is alive. A poll cannot say whether it took a line of the log.
        let waiting = unsafe { c::rd_kafka_outq_len(self.consumer.client().native_ptr()) };
        (0..waiting).for_each(|_| drop(self.consumer.poll(Duration::ZERO)));
    }

    fn wait(&self, wait: Duration) {
        let _ = self.woken.recv_timeout(wait);
    }

    fn take(&mut self, slot: usize) -> Vec<Fetched<'_>> {
        let Some(slot) = self.slots.get(&slot) else { return Vec::new() };
        self.taken = Taken::from(&slot.queue);
        if !self.taken.0.is_empty() && self.has_strayed(slot) {
            return vec![Fetched::Strayed];
        }
        // SAFETY: the messages live until the next call, which nothing that is given here outlives.
        self.taken.0.iter().map(|&message| Message(unsafe { &*message }).fetched()).collect()
    }
}

fn list_of(id: &PartitionId, offset: i64) -> Result<TopicPartitionList> {
    let mut list = TopicPartitionList::new();
    list.add_partition_offset(&id.topic, id.number, Offset::Offset(offset))?;
    Ok(list)
}

unsafe extern "C" fn wake(_: *mut c::rd_kafka_t, waker: *mut c_void) {
    // SAFETY: this is the sender that `start` registered.
    let _ = unsafe { &*waker.cast::<Sender<()>>() }.try_send(());
}

struct Queue(NonNull<RDKafkaQueue>);

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: this is the only handle, and its client is still alive.
        unsafe {
            c::rd_kafka_queue_cb_event_enable(self.0.as_ptr(), None, ptr::null_mut());
            c::rd_kafka_queue_destroy(self.0.as_ptr());
        }
    }
}

#[derive(Default)]
struct Taken(Vec<*mut RDKafkaMessage>);

impl Taken {
    fn from(queue: &Queue) -> Taken {
        let mut messages = Vec::with_capacity(RECORDS_PER_TAKE);
        // SAFETY: there is room for so many pointers, and the call says how many it wrote.
        unsafe {
            let (queue, room) = (queue.0.as_ptr(), messages.as_mut_ptr());
            let count = c::rd_kafka_consume_batch_queue(queue, 0, room, RECORDS_PER_TAKE);
            messages.set_len(count.try_into().unwrap_or(0));
        }
        Taken(messages)
    }
}

impl Drop for Taken {
    fn drop(&mut self) {
        for &message in &self.0 {
            // SAFETY: each is owned, and no `Message` outlives this.
            unsafe { c::rd_kafka_message_destroy(message) }
        }
    }
}

#[derive(Clone, Copy)]
struct Message<'a>(&'a RDKafkaMessage);

impl<'a> Message<'a> {
    fn fetched(self) -> Fetched<'a> {
        use RDKafkaRespErr::*;
        // SAFETY: a message with an error has a text, which lives as long as it does.
        let cause = || unsafe { CStr::from_ptr(c::rd_kafka_message_errstr(self.0)) };
        match self.0.err {
            RD_KAFKA_RESP_ERR_NO_ERROR => Fetched::Record(self.record()),
            RD_KAFKA_RESP_ERR__PARTITION_EOF => Fetched::Reached(self.0.offset),
            RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET | RD_KAFKA_RESP_ERR__LOG_TRUNCATION => {
                Fetched::Gone
            }
            RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
            | RD_KAFKA_RESP_ERR__BAD_COMPRESSION
            | RD_KAFKA_RESP_ERR__BAD_MSG
            | RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED => {
                Fetched::Unreadable(cause().to_string_lossy().into())
            }
            _ => Fetched::Failed(cause().to_string_lossy().into()),
        }
    }

    fn record(self) -> Record<'a> {
        use c::rd_kafka_timestamp_type_t::*;
        let mut kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: the message is alive.
        let (millis, leader_epoch) = unsafe {
            let millis = c::rd_kafka_message_timestamp(self.0, &mut kind);
            (millis, c::rd_kafka_message_leader_epoch(self.0))
        };
        Record {
            offset: self.0.offset,
            key: self.part(self.0.key, self.0.key_len),
            value: self.part(self.0.payload, self.0.len),
            millis,
            clock: match kind {
                RD_KAFKA_TIMESTAMP_CREATE_TIME => Clock::Producer,
                RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME => Clock::Broker,
                _ => Clock::Nobody,
            },
            leader_epoch,
            headers: Headers::Listed(self.0),
        }
    }

    fn part(self, start: *const c_void, length: usize) -> Option<&'a [u8]> {
        // SAFETY: callers give a part of the message, as librdkafka described it.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }
}

impl HeaderList for RDKafkaMessage {
    fn get(&self, index: usize) -> Option<Header<'_>> {
        let found = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
        let (mut headers, mut name, mut value, mut length) =
            (ptr::null_mut(), ptr::null(), ptr::null(), 0);
        // SAFETY: the headers belong to the message, and are used only if it has so many.
        unsafe {
            let present = c::rd_kafka_message_headers(self, &mut headers) == found
                && c::rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut length)
                    == found;
            present.then(|| (CStr::from_ptr(name).to_bytes(), Message(self).part(value, length)))
        }
    }
}
