//! SASL's GSSAPI mechanism (RFC 4752), as a plugin of the Cyrus SASL that librdkafka calls.
//!
//! Cyrus's own plugin would have to be installed on every supervisor, with a kinit to renew its
//! tickets, and it gives a whole process one login. This one needs only the GSSAPI library.

mod gss;

use std::ffi::{CStr, CString, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;
use std::{mem, ptr, slice};

use anyhow::{Result, anyhow, ensure};
use sasl2_sys::prelude::*;

use super::login::Kerberos;
use gss::{Failure, Session};

/// Loads the GSSAPI library, and gives Cyrus the mechanism. It must come before the first client.
pub fn register() -> Result<()> {
    static ADDED: OnceLock<bool> = OnceLock::new();
    gss::load()?;
    // Cyrus starts without a lock, so librdkafka must have started it, under its own, before.
    let started = || rdkafka::ClientConfig::new().create::<rdkafka::producer::BaseProducer>();
    let added = ADDED.get_or_init(|| {
        // SAFETY: Cyrus has been started, and the name is a C string.
        started().is_ok()
            && unsafe { sasl_client_add_plugin(c"stormcql".as_ptr(), Some(describe)) } == SASL_OK
    });
    ensure!(*added, "Cyrus SASL does not take the Kerberos mechanism");
    Ok(())
}

/// Logs a connection of our own in. `send` gives the broker's answer to a message.
pub fn log_in(
    login: &Kerberos,
    service: &str,
    mut send: impl FnMut(&[u8]) -> Result<Vec<u8>>,
) -> Result<()> {
    let (mut exchange, mut token) = (Exchange::default(), Vec::new());
    loop {
        let is_last = exchange.step(login, service, &token).map_err(|it| anyhow!(it.reason))?;
        token = send(&exchange.reply)?;
        if is_last {
            return Ok(());
        }
    }
}

/// One connection's login.
#[derive(Default)]
struct Exchange {
    session: Option<Session>,
    /// Cyrus's caller reads it after a step has returned.
    reply: Vec<u8>,
}

impl Exchange {
    /// Answers a message of the broker, and says whether that ends the login.
    fn step(&mut self, login: &Kerberos, service: &str, token: &[u8]) -> Result<bool, Failure> {
        /// The broker offers layers of security as bits of one byte, and Kafka uses none.
        const NO_LAYER: u8 = 1;
        let session = match &mut self.session {
            Some(session) => session,
            none => none.insert(Session::new(login, service)?),
        };
        if !session.is_established() {
            self.reply = session.initiate(token)?;
            return Ok(false);
        }
        match session.unwrap(token)?[..] {
            [layers, _, _, _] if layers & NO_LAYER != 0 => {
                self.reply = session.wrap(&[NO_LAYER, 0, 0, 0])?;
                Ok(true)
            }
            _ => Err(Failure::from("the broker wants a SASL security layer")),
        }
    }
}

unsafe extern "C" fn describe(
    _: *const sasl_utils_t,
    _: c_int,
    version: *mut c_int,
    mechanisms: *mut *mut sasl_client_plug_t,
    count: *mut c_int,
) -> c_int {
    let mechanism = sasl_client_plug_t {
        mech_name: c"GSSAPI".as_ptr(),
        security_flags: SASL_SEC_NOPLAINTEXT | SASL_SEC_NOANONYMOUS | SASL_SEC_MUTUAL_AUTH,
        features: SASL_FEAT_NEEDSERVERFQDN | SASL_FEAT_WANT_CLIENT_FIRST,
        mech_new: Some(begin),
        mech_step: Some(step),
        mech_dispose: Some(dispose),
        // SAFETY: the rest are numbers, pointers and optional functions.
        ..unsafe { mem::zeroed() }
    };
    // SAFETY: Cyrus gives places for all three, and keeps the mechanism for good.
    unsafe {
        *version = SASL_CLIENT_PLUG_VERSION as c_int;
        *mechanisms = Box::into_raw(Box::new(mechanism));
        *count = 1;
    }
    SASL_OK
}

unsafe extern "C" fn begin(
    _: *mut c_void,
    _: *mut sasl_client_params_t,
    exchange: *mut *mut c_void,
) -> c_int {
    // SAFETY: Cyrus gives a place for it, and hands it to `dispose` in the end.
    unsafe { *exchange = Box::into_raw(Box::<Exchange>::default()).cast() };
    SASL_OK
}

unsafe extern "C" fn dispose(exchange: *mut c_void, _: *const sasl_utils_t) {
    if !exchange.is_null() {
        // SAFETY: it is the box that `begin` made.
        drop(unsafe { Box::from_raw(exchange.cast::<Exchange>()) });
    }
}

unsafe extern "C" fn step(
    exchange: *mut c_void,
    parameters: *mut sasl_client_params_t,
    token: *const c_char,
    token_length: c_uint,
    _: *mut *mut sasl_interact_t,
    reply: *mut *const c_char,
    reply_length: *mut c_uint,
    outcome: *mut sasl_out_params_t,
) -> c_int {
    // SAFETY: all pointers are Cyrus's, as saslplug.h describes them, and only this thread uses them.
    unsafe {
        let (exchange, parameters) = (&mut *exchange.cast::<Exchange>(), &*parameters);
        let text = |text| CStr::from_ptr(text).to_string_lossy();
        let service = format!("{}@{}", text(parameters.service), text(parameters.serverFQDN));
        let token = match token.is_null() {
            true => &[],
            false => slice::from_raw_parts(token.cast(), token_length as usize),
        };
        let login = login_of(&*parameters.utils).ok_or(Failure::from("there is no login"));
        let done = match login.and_then(|login| exchange.step(&login, &service, token)) {
            Ok(done) => done,
            Err(failure) => {
                let reason = CString::new(failure.reason.as_str()).unwrap_or_default();
                sasl_seterror((*parameters.utils).conn, 0, c"%s".as_ptr(), reason.as_ptr());
                return if failure.is_transient() { SASL_TRYAGAIN } else { SASL_BADAUTH };
            }
        };
        (*reply, *reply_length) = (exchange.reply.as_ptr().cast(), exchange.reply.len() as c_uint);
        // Cyrus insists on names, which only librdkafka's debugging shows.
        let outcome = &mut *outcome;
        (outcome.user, outcome.authid) = (c"".as_ptr(), c"".as_ptr());
        outcome.doneflag = done.into();
        if done { SASL_OK } else { SASL_CONTINUE }
    }
}

/// The login that `Kerberos::prepare` gave the connection's client as its user's name.
unsafe fn login_of(utils: &sasl_utils_t) -> Option<Kerberos> {
    let (mut callback, mut context, mut name) = (None, ptr::null_mut(), ptr::null());
    // SAFETY: the callback of this id has the type `sasl_getsimple_t`, and gives a C string.
    unsafe {
        utils.getcallback?(utils.conn, SASL_CB_AUTHNAME, &mut callback, &mut context);
        let ask = mem::transmute::<sasl_callback_ft, sasl_getsimple_t>(callback)?;
        ask(context, SASL_CB_AUTHNAME as c_int, &mut name, ptr::null_mut());
        serde_json::from_slice(CStr::from_ptr(name.as_ref()?).to_bytes()).ok()
    }
}
