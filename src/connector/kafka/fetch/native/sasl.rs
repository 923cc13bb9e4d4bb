//! The client's side of SASL's PLAIN (RFC 4616) and SCRAM (RFC 5802).

use anyhow::{Context, Result, bail, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use openssl::hash::{MessageDigest, hash};
use openssl::pkey::PKey;
use openssl::sign::Signer;

use super::options::Settings;
use crate::connector::kafka::login::Kerberos;

/// Brokers allow 16,384 at most.
const MOST_ITERATIONS: usize = 1 << 20;

pub enum Login {
    Plain(Password),
    ScramSha256(Password),
    ScramSha512(Password),
    #[cfg(feature = "kerberos")]
    Kerberos {
        login: Kerberos,
        service: String,
    },
}

pub struct Password {
    pub user: String,
    pub password: String,
}

impl Login {
    pub fn of(settings: &Settings, kerberos: Option<&Kerberos>) -> Result<Login> {
        let text = |name| settings.text(name).unwrap_or_default().to_string();
        let password = Password { user: text("sasl.username"), password: text("sasl.password") };
        Ok(match (settings.get::<String>("sasl.mechanisms")?.as_str(), kerberos) {
            ("PLAIN", _) => Login::Plain(password),
            ("SCRAM-SHA-256", _) => Login::ScramSha256(password),
            ("SCRAM-SHA-512", _) => Login::ScramSha512(password),
            #[cfg(feature = "kerberos")]
            ("GSSAPI", Some(login)) => Login::Kerberos {
                login: login.clone(),
                service: settings.get("sasl.kerberos.service.name")?,
            },
            (other, _) => bail!("the login is by {other}"),
        })
    }

    pub fn mechanism(&self) -> &'static str {
        match self {
            Login::Plain(_) => "PLAIN",
            Login::ScramSha256(_) => "SCRAM-SHA-256",
            Login::ScramSha512(_) => "SCRAM-SHA-512",
            #[cfg(feature = "kerberos")]
            Login::Kerberos { .. } => "GSSAPI",
        }
    }

    /// `send` gives the broker's answer to a message.
    #[cfg_attr(not(feature = "kerberos"), expect(unused_variables))]
    pub fn exchange(
        &self,
        host: &str,
        mut send: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<()> {
        match self {
            Login::Plain(Password { user, password }) => {
                send(format!("\0{user}\0{password}").as_bytes()).map(drop)
            }
            Login::ScramSha256(it) => it.scram(MessageDigest::sha256(), &nonce()?, send),
            Login::ScramSha512(it) => it.scram(MessageDigest::sha512(), &nonce()?, send),
            #[cfg(feature = "kerberos")]
            Login::Kerberos { login, service } => {
                crate::connector::kafka::kerberos::log_in(login, &format!("{service}@{host}"), send)
            }
        }
    }
}

fn nonce() -> Result<String> {
    let mut bytes = [0; 24];
    openssl::rand::rand_bytes(&mut bytes)?;
    Ok(hex::encode(bytes))
}

impl Password {
    pub fn scram(
        &self,
        digest: MessageDigest,
        nonce: &str,
        mut send: impl FnMut(&[u8]) -> Result<Vec<u8>>,
    ) -> Result<()> {
        let mut say = |text: String| anyhow::Ok(String::from_utf8(send(text.as_bytes())?)?);
        let first = format!("n={},r={nonce}", self.user.replace('=', "=3D").replace(',', "=2C"));
        let challenge = say(format!("n,,{first}"))?;
        let (both_nonces, salt) = (attribute(&challenge, "r=")?, attribute(&challenge, "s=")?);
        let iterations = attribute(&challenge, "i=")?.parse()?;
        let is_sound =
            both_nonces.starts_with(nonce) && (1..=MOST_ITERATIONS).contains(&iterations);
        ensure!(is_sound, "the broker's SCRAM challenge is not sound");

        let (salt, mut salted) = (BASE64.decode(salt)?, vec![0; digest.size()]);
        openssl::pkcs5::pbkdf2_hmac(
            self.password.as_bytes(),
            &salt,
            iterations,
            digest,
            &mut salted,
        )?;
        let hmac = |key: &[u8], text: &str| {
            let key = PKey::hmac(key)?;
            Signer::new(digest, &key)?.sign_oneshot_to_vec(text.as_bytes())
        };
        let last = format!("c={},r={both_nonces}", BASE64.encode("n,,"));
        let (all_said, key) = (format!("{first},{challenge},{last}"), hmac(&salted, "Client Key")?);
        let signature = hmac(&hash(digest, &key)?, &all_said)?;
        let proof = Vec::from_iter(key.iter().zip(signature).map(|(a, b)| a ^ b));
        let verdict = say(format!("{last},p={}", BASE64.encode(proof)))?;

        let expected = BASE64.encode(hmac(&hmac(&salted, "Server Key")?, &all_said)?);
        ensure!(attribute(&verdict, "v=")? == expected, "the broker does not know the password");
        Ok(())
    }
}

fn attribute<'a>(message: &'a str, name: &str) -> Result<&'a str> {
    let found = message.split(',').find_map(|part| part.strip_prefix(name));
    found.with_context(|| format!("the broker's SCRAM message lacks `{name}`"))
}
