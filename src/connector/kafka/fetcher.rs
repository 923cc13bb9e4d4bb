//! Reads partitions, each through a queue of its own, a batch at a time.
//!
//! With a queue each, the source can leave one partition waiting while it reads another, and
//! librdkafka stops fetching a full queue without throwing it away, as pausing would. The `rdkafka`
//! crate gives only single records, and no offset with a partition's end, so this calls the C API.

use std::collections::HashMap;
use std::ffi::{CStr, CString, c_void};
use std::marker::PhantomData;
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
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

use super::client::{Client, creation_error};
use super::health::Health;
use super::start::{PartitionId, Reset, TopicId};

/// Records taken from a queue at once.
const BATCH: usize = 256;

const DEFAULTS: &[(&str, &str)] = &[
    // These two hold for each partition.
    ("queued.min.messages", "20000"),
    ("queued.max.messages.kbytes", "4096"),
    // A full queue is soon empty, and must not wait long behind a fetch of quiet partitions.
    ("fetch.queue.backoff.ms", "5"),
    ("fetch.wait.max.ms", "100"),
];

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

pub fn config(client: &Client, group: &str) -> ClientConfig {
    let mut config = client.consumer_config(group, DEFAULTS);
    config.set("enable.partition.eof", "true");
    // After retention has deleted the next record, the earliest skips the fewest.
    let strict = client.reset == Some(Reset::Fail);
    config.set("auto.offset.reset", if strict { "error" } else { "earliest" });
    let debug = client.get("debug").map_or("metadata".into(), |more| format!("metadata,{more}"));
    config.set("debug", debug).set_log_level(RDKafkaLogLevel::Debug);
    config
}

pub struct Fetcher {
    // Fields drop in order: queues go before their client, and it before what its threads call.
    queues: Vec<Option<Queue>>,
    consumer: BaseConsumer<Reports>,
    waker: Box<Sender<()>>,
    woken: Receiver<()>,
}

impl Fetcher {
    pub fn new(client: &Client, group: &str, health: Health) -> Result<Fetcher> {
        let verbose = client.get("debug").is_some();
        let reports = Reports { health, verbose, topic_ids: Mutex::default() };
        let consumer =
            config(client, group).create_with_context(reports).map_err(creation_error)?;
        let (waker, woken) = crossbeam_channel::bounded(1);
        Ok(Fetcher { queues: Vec::new(), consumer, waker: Box::new(waker), woken })
    }

    pub fn is_reading(&self, slot: usize) -> bool {
        self.queues.get(slot).is_some_and(Option::is_some)
    }

    /// Starts to fetch a partition, which the caller then calls `slot`.
    pub fn start(&mut self, slot: usize, id: &PartitionId, offset: i64) -> Result<()> {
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
        if self.queues.len() <= slot {
            self.queues.resize_with(slot + 1, || None);
        }
        self.queues[slot] = Some(queue);
        Ok(self.consumer.incremental_assign(&list_of(id, offset)?)?)
    }

    pub fn stop(&mut self, slot: usize, id: &PartitionId) -> Result<()> {
        self.queues[slot] = None;
        Ok(self.consumer.incremental_unassign(&list_of(id, 0)?)?)
    }

    /// Hands the client's errors to `Health`.
    pub fn serve(&self) {
        // SAFETY: the client is alive. A poll cannot say whether it took a line of the log.
        let waiting = unsafe { c::rd_kafka_outq_len(self.consumer.client().native_ptr()) };
        (0..waiting).for_each(|_| drop(self.consumer.poll(Duration::ZERO)));
    }

    /// Whether anything taken so far may come from another topic of this name.
    pub fn has_strayed(&self, topic: &str, id: &TopicId) -> bool {
        self.serve();
        let ids = self.consumer.context().topic_ids.lock().unwrap_or_else(PoisonError::into_inner);
        ids.get(topic).is_some_and(|ids| ids.iter().any(|other| other.differs(id)))
    }

    /// Waits until something has reached a queue that was empty.
    pub fn wait(&self, wait: Duration) {
        let _ = self.woken.recv_timeout(wait);
    }

    /// What is at hand of a partition.
    pub fn take(&self, slot: usize) -> Batch<'_> {
        let mut messages = Vec::new();
        if let Some(Some(queue)) = self.queues.get(slot) {
            messages.reserve(BATCH);
            // SAFETY: there is room for `BATCH` pointers, and the call says how many it wrote.
            unsafe {
                let room = messages.as_mut_ptr();
                let count = c::rd_kafka_consume_batch_queue(queue.0.as_ptr(), 0, room, BATCH);
                messages.set_len(count.try_into().unwrap_or(0));
            }
        }
        Batch { messages, client: PhantomData }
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

pub struct Batch<'a> {
    messages: Vec<*mut RDKafkaMessage>,
    client: PhantomData<&'a Fetcher>,
}

pub enum Fetched<'a> {
    Record(Record<'a>),
    /// The partition had nothing at or after this offset.
    End(i64),
    Error(RDKafkaRespErr, String),
}

impl Batch<'_> {
    pub fn len(&self) -> usize {
        self.messages.len()
    }

    pub fn is_empty(&self) -> bool {
        self.messages.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = Fetched<'_>> {
        self.messages.iter().map(|&message| {
            // SAFETY: the batch owns its messages until it is dropped.
            let message = unsafe { &*message };
            match message.err {
                RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR => Fetched::Record(Record(message)),
                RDKafkaRespErr::RD_KAFKA_RESP_ERR__PARTITION_EOF => Fetched::End(message.offset),
                code => {
                    // SAFETY: a message with an error has a text, which lives as long as it does.
                    let text = unsafe { CStr::from_ptr(c::rd_kafka_message_errstr(message)) };
                    Fetched::Error(code, text.to_string_lossy().into_owned())
                }
            }
        })
    }
}

impl Drop for Batch<'_> {
    fn drop(&mut self) {
        for &message in &self.messages {
            // SAFETY: each is owned, and no `Record` outlives the batch.
            unsafe { c::rd_kafka_message_destroy(message) }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Record<'a>(&'a RDKafkaMessage);

impl<'a> Record<'a> {
    pub fn offset(self) -> i64 {
        self.0.offset
    }

    pub fn key(self) -> Option<&'a [u8]> {
        self.part(self.0.key, self.0.key_len)
    }

    /// None for a tombstone.
    pub fn value(self) -> Option<&'a [u8]> {
        self.part(self.0.payload, self.0.len)
    }

    pub fn timestamp(self) -> Option<i64> {
        // SAFETY: the message is alive, and the kind of timestamp need not be asked for.
        let millis = unsafe { c::rd_kafka_message_timestamp(self.0, ptr::null_mut()) };
        (millis != -1).then_some(millis)
    }

    /// As Java's client names it.
    pub fn timestamp_type(self) -> &'static str {
        use c::rd_kafka_timestamp_type_t::*;
        let mut kind = RD_KAFKA_TIMESTAMP_NOT_AVAILABLE;
        // SAFETY: the message is alive.
        unsafe { c::rd_kafka_message_timestamp(self.0, &mut kind) };
        match kind {
            RD_KAFKA_TIMESTAMP_CREATE_TIME => "CreateTime",
            RD_KAFKA_TIMESTAMP_LOG_APPEND_TIME => "LogAppendTime",
            _ => "NoTimestampType",
        }
    }

    pub fn leader_epoch(self) -> Option<i32> {
        // SAFETY: the message is alive.
        Some(unsafe { c::rd_kafka_message_leader_epoch(self.0) }).filter(|epoch| *epoch >= 0)
    }

    pub fn headers(self) -> impl Iterator<Item = (&'a CStr, Option<&'a [u8]>)> {
        let found = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
        (0..).map_while(move |index| {
            let (mut headers, mut name, mut value, mut length) =
                (ptr::null_mut(), ptr::null(), ptr::null(), 0);
            // SAFETY: the headers belong to the message, and are used only if it has so many.
            unsafe {
                let present = c::rd_kafka_message_headers(self.0, &mut headers) == found
                    && c::rd_kafka_header_get_all(
                        headers,
                        index,
                        &mut name,
                        &mut value,
                        &mut length,
                    ) == found;
                present.then(|| (CStr::from_ptr(name), self.part(value, length)))
            }
        })
    }

    /// The last header of that name.
    pub fn header(self, name: &CStr) -> Option<&'a [u8]> {
        let found = RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR;
        let (mut headers, mut value, mut length) = (ptr::null_mut(), ptr::null(), 0);
        // SAFETY: the headers belong to the message, and are used only if it has some.
        let present = unsafe {
            c::rd_kafka_message_headers(self.0, &mut headers) == found
                && c::rd_kafka_header_get_last(headers, name.as_ptr(), &mut value, &mut length)
                    == found
        };
        self.part(value, length).filter(|_| present)
    }

    fn part(self, start: *const c_void, length: usize) -> Option<&'a [u8]> {
        // SAFETY: callers give a part of the message, as librdkafka described it.
        (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
    }
}
