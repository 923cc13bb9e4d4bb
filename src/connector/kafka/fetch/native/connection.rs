//! A connection to one broker, with one request under way at a time.

use std::fmt;
use std::io::{self, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytes::Bytes;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, StrBytes};
use socket2::SockRef;

use super::{Options, declined};

/// A request, in the one version that is spoken here.
pub trait Spoken: Encodable + HeaderVersion {
    const KEY: ApiKey;
    const VERSION: i16;
    type Response: Decodable + HeaderVersion;
}

macro_rules! spoken {
    ($($key:ident $version:literal: $request:ty => $response:ty;)*) => {
        $(impl Spoken for $request {
            const KEY: ApiKey = ApiKey::$key;
            const VERSION: i16 = $version;
            type Response = $response;
        })*
        const SPOKEN: &[(ApiKey, i16)] = &[$((ApiKey::$key, $version)),*];
    };
}

spoken! {
    ApiVersions 0: ApiVersionsRequest => ApiVersionsResponse;
    SaslHandshake 1: SaslHandshakeRequest => SaslHandshakeResponse;
    SaslAuthenticate 2: SaslAuthenticateRequest => SaslAuthenticateResponse;
    Metadata 12: MetadataRequest => MetadataResponse;
    ListOffsets 7: ListOffsetsRequest => ListOffsetsResponse;
    Fetch 13: FetchRequest => FetchResponse;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads one of `bootstrap.servers`, which may begin with a protocol, and lack its port.
    pub fn parse(text: &str) -> Option<Address> {
        let url = url::Url::parse(&format!("kafka://{}", text.rsplit("://").next()?)).ok()?;
        let host = url.host_str()?.trim_matches(['[', ']']).into();
        Some(Address { host, port: url.port().unwrap_or(9092) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

pub fn topic_name(name: &str) -> TopicName {
    StrBytes::from_string(name.into()).into()
}

/// Fails with the error that a code in an answer stands for.
pub fn check(code: i16) -> Result<()> {
    match ResponseError::try_from_code(code) {
        None => Ok(()),
        Some(error) if error.is_retriable() || error == ResponseError::UnknownServerError => {
            bail!("the broker answers {error}")
        }
        Some(error) => Err(declined(format!("the broker answers {error}"))),
    }
}

/// It connects and logs in whenever it has to.
pub struct Connection {
    address: Address,
    options: Arc<Options>,
    timeout: Duration,
    session: Option<Session>,
}

impl Connection {
    pub fn new(address: Address, options: Arc<Options>, timeout: Duration) -> Connection {
        Connection { address, options, timeout, session: None }
    }

    pub fn ask<R: Spoken>(&mut self, request: &R) -> Result<R::Response> {
        self.try_to_ask(request).with_context(|| self.address.to_string())
    }

    fn try_to_ask<R: Spoken>(&mut self, request: &R) -> Result<R::Response> {
        // After an error it is not put back, so a late answer is never taken for another's.
        let mut session = match self.session.take().filter(|it| !it.is_expiring()) {
            Some(session) => session,
            None => Session::begin(self.connect()?, &self.address.host, &self.options)?,
        };
        let answer = session.ask(request)?;
        self.session = Some(session);
        Ok(answer)
    }

    fn connect(&self) -> io::Result<TcpStream> {
        let mut outcome = Err(io::Error::other("the name has no address"));
        let timeout = self.timeout.min(self.options.connect_timeout);
        for address in (self.address.host.as_str(), self.address.port).to_socket_addrs()? {
            outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
        }
        let socket = outcome?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.timeout))?;
        socket.set_write_timeout(Some(self.timeout))?;
        SockRef::from(&socket).set_keepalive(self.options.keeps_alive)?;
        if self.options.receive_buffer > 0 {
            SockRef::from(&socket).set_recv_buffer_size(self.options.receive_buffer)?;
        }
        Ok(socket)
    }
}

trait Stream: Read + Write + Send {}

impl<S: Read + Write + Send> Stream for S {}

struct Session {
    stream: Box<dyn Stream>,
    options: Arc<Options>,
    requests: i32,
    /// A broker hangs up on a login that has outlived the time that it allows.
    renew_at: Option<Instant>,
}

impl Session {
    fn begin(socket: TcpStream, host: &str, options: &Arc<Options>) -> Result<Session> {
        let stream: Box<dyn Stream> = match &options.tls {
            Some(tls) => Box::new(tls.connect(socket, host)?),
            None => Box::new(socket),
        };
        let mut session = Session { stream, options: options.clone(), requests: 0, renew_at: None };
        session.check_versions()?;
        if let Some(login) = &options.login {
            let mechanism = StrBytes::from_static_str(login.mechanism());
            let handshake = SaslHandshakeRequest::default().with_mechanism(mechanism);
            check(session.ask(&handshake)?.error_code)?;
            login.exchange(host, |message| session.authenticate(message))?;
        }
        Ok(session)
    }

    fn check_versions(&mut self) -> Result<()> {
        let answer = self.ask(&ApiVersionsRequest::default())?;
        let is_known = |(key, version): &(ApiKey, i16)| {
            let mut known = answer.api_keys.iter().filter(|it| it.api_key == *key as i16);
            known.any(|it| (it.min_version..=it.max_version).contains(version))
        };
        match SPOKEN.iter().all(is_known) {
            true => Ok(()),
            false => Err(declined("the broker does not speak the protocol of Kafka 3.1")),
        }
    }

    fn authenticate(&mut self, message: &[u8]) -> Result<Vec<u8>> {
        let request = SaslAuthenticateRequest::default().with_auth_bytes(message.to_vec().into());
        let answer = self.ask(&request)?;
        if let Some(error) = ResponseError::try_from_code(answer.error_code) {
            bail!("{}", answer.error_message.map_or(error.to_string(), |it| it.to_string()));
        }
        let lifetime = u64::try_from(answer.session_lifetime_ms).ok().filter(|millis| *millis > 0);
        self.renew_at = lifetime
            .and_then(|millis| Instant::now().checked_add(Duration::from_millis(millis / 4 * 3)));
        Ok(answer.auth_bytes.into())
    }

    fn is_expiring(&self) -> bool {
        self.renew_at.is_some_and(|time| Instant::now() >= time)
    }

    fn ask<R: Spoken>(&mut self, request: &R) -> Result<R::Response> {
        self.requests = self.requests.wrapping_add(1);
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY as i16)
            .with_request_api_version(R::VERSION)
            .with_correlation_id(self.requests)
            .with_client_id(Some(self.options.client_id.clone()));
        let mut frame = vec![0; 4];
        header.encode(&mut frame, R::header_version(R::VERSION))?;
        request.encode(&mut frame, R::VERSION)?;
        let length = u32::try_from(frame.len() - 4)?;
        frame[..4].copy_from_slice(&length.to_be_bytes());
        let mut answer = self.exchange(&frame).map_err(|error| match error.downcast_ref() {
            Some(error) if io::Error::kind(error) == io::ErrorKind::WouldBlock => {
                anyhow!("it does not answer")
            }
            _ => error,
        })?;
        let mut decode = || {
            let header =
                ResponseHeader::decode(&mut answer, R::Response::header_version(R::VERSION))?;
            ensure!(header.correlation_id == self.requests, "it is to another request");
            R::Response::decode(&mut answer, R::VERSION)
        };
        decode().context("an answer cannot be read").map_err(declined)
    }

    fn exchange(&mut self, frame: &[u8]) -> Result<Bytes> {
        self.stream.write_all(frame)?;
        let length = self.read(4)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte));
        if length > self.options.longest_answer {
            return Err(declined("an answer is over kafka.receive.message.max.bytes"));
        }
        Ok(self.read(length)?.into())
    }

    fn read(&mut self, length: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(length);
        (&mut self.stream).take(length as u64).read_to_end(&mut bytes)?;
        ensure!(bytes.len() == length, "it has hung up");
        Ok(bytes)
    }
}
