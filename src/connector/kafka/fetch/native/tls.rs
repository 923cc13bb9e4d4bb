//! TLS to a broker, by librdkafka's `ssl.*` settings.

use std::net::{IpAddr, TcpStream};
use std::path::Path;

use anyhow::{Context, Result, anyhow};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{Ssl, SslContext, SslContextBuilder, SslMethod, SslStream, SslVerifyMode};
use openssl::x509::X509;

use super::options::Settings;

/// Those that are followed here. Any other takes librdkafka, so that none is ignored.
pub const SETTINGS: &[&str] = &[
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.cipher.suites",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.location",
    "ssl.key.password",
    "ssl.key.pem",
    "ssl.keystore.location",
    "ssl.keystore.password",
];

pub struct Tls {
    context: SslContext,
    checks_name: bool,
}

impl Tls {
    pub fn new(settings: &Settings) -> Result<Tls> {
        let mut context = SslContext::builder(SslMethod::tls_client())?;
        let verifies = settings.get("enable.ssl.certificate.verification")?;
        context.set_verify(if verifies { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
        context.set_read_ahead(true);
        if let Some(suites) = settings.text("ssl.cipher.suites") {
            context.set_cipher_list(suites)?;
        }
        trust(settings, &mut context).context("the authorities cannot be read")?;
        identify(settings, &mut context).context("the client's certificate cannot be read")?;
        let identification: String = settings.get("ssl.endpoint.identification.algorithm")?;
        Ok(Tls { context: context.build(), checks_name: identification != "none" })
    }

    pub fn connect(&self, socket: TcpStream, host: &str) -> Result<SslStream<TcpStream>> {
        let (mut ssl, host) = (Ssl::new(&self.context)?, host.trim_end_matches('.'));
        let address = host.parse::<IpAddr>().ok();
        if address.is_none() {
            ssl.set_hostname(host)?;
        }
        match address {
            _ if !self.checks_name => {}
            Some(address) => ssl.param_mut().set_ip(address)?,
            None => ssl.param_mut().set_host(host)?,
        }
        ssl.connect(socket).map_err(|error| anyhow!("TLS: {error}"))
    }
}

fn trust(settings: &Settings, context: &mut SslContextBuilder) -> Result<()> {
    let (location, pem) = (settings.text("ssl.ca.location"), settings.text("ssl.ca.pem"));
    match location.map(Path::new) {
        Some(folder) if folder.is_dir() => context.load_verify_locations(None, Some(folder))?,
        Some(file) => context.load_verify_locations(Some(file), None)?,
        None => {}
    }
    for authority in X509::stack_from_pem(pem.unwrap_or_default().as_bytes())? {
        context.cert_store_mut().add_cert(authority)?;
    }
    Ok(())
}

fn identify(settings: &Settings, context: &mut SslContextBuilder) -> Result<()> {
    let (chain, key) = match settings.text("ssl.keystore.location") {
        Some(path) => from_key_store(path, settings)?,
        None => from_pem(settings)?,
    };
    let mut chain = chain.into_iter();
    if let Some(own) = chain.next() {
        context.set_certificate(&own)?;
    }
    chain.try_for_each(|issuer| context.add_extra_chain_cert(issuer))?;
    Ok(key.map_or(Ok(()), |key| context.set_private_key(&key))?)
}

/// The client's certificate before those of its issuers, and its key.
type Identity = (Vec<X509>, Option<PKey<Private>>);

fn from_key_store(path: &str, settings: &Settings) -> Result<Identity> {
    let password = settings.text("ssl.keystore.password").unwrap_or_default();
    let store = Pkcs12::from_der(&std::fs::read(path)?)?.parse2(password)?;
    Ok((store.cert.into_iter().chain(store.ca.into_iter().flatten()).collect(), store.pkey))
}

fn from_pem(settings: &Settings) -> Result<Identity> {
    let pem = |part: &str| match settings.text(&format!("ssl.{part}.pem")) {
        Some(text) => Ok(Some(text.as_bytes().to_vec())),
        None => settings.text(&format!("ssl.{part}.location")).map(std::fs::read).transpose(),
    };
    let password = settings.text("ssl.key.password").unwrap_or_default().as_bytes();
    let key = pem("key")?.map(|pem| PKey::private_key_from_pem_passphrase(&pem, password));
    Ok((X509::stack_from_pem(&pem("certificate")?.unwrap_or_default())?, key.transpose()?))
}
