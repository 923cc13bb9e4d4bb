//! Lets `object_store` sign with OpenSSL, which the program has anyway.

use object_store::client::{
    CryptoProvider, DigestAlgorithm, DigestContext, HmacContext, Signer, SigningAlgorithm,
};
use object_store::{Error, Result};
use openssl::error::ErrorStack;
use openssl::hash::{Hasher, MessageDigest};
use openssl::pkey::{PKey, Private};

#[derive(Debug)]
pub struct OpenSsl;

fn failed(error: ErrorStack) -> Error {
    Error::Generic { store: "OpenSSL", source: error.into() }
}

fn unsupported<T>() -> Result<T> {
    Err(Error::NotSupported { source: "S3 is signed with SHA-256 only".into() })
}

impl CryptoProvider for OpenSsl {
    fn digest(&self, algorithm: DigestAlgorithm) -> Result<Box<dyn DigestContext>> {
        let DigestAlgorithm::Sha256 = algorithm else { return unsupported() };
        let hasher = Hasher::new(MessageDigest::sha256());
        Ok(Box::new(Digest { hasher, sum: Vec::new() }))
    }

    fn hmac(&self, algorithm: DigestAlgorithm, secret: &[u8]) -> Result<Box<dyn HmacContext>> {
        let DigestAlgorithm::Sha256 = algorithm else { return unsupported() };
        Ok(Box::new(Hmac { key: PKey::hmac(secret).map_err(failed)?, bytes: Vec::new() }))
    }

    fn sign(&self, _: SigningAlgorithm, _: &[u8]) -> Result<Box<dyn Signer>> {
        unsupported()
    }
}

struct Digest {
    /// A failure waits for `finish`.
    hasher: Result<Hasher, ErrorStack>,
    sum: Vec<u8>,
}

impl DigestContext for Digest {
    fn update(&mut self, data: &[u8]) {
        if let Ok(Err(error)) = self.hasher.as_mut().map(|hasher| hasher.update(data)) {
            self.hasher = Err(error);
        }
    }

    fn finish(&mut self) -> Result<&[u8]> {
        let sum = self.hasher.as_mut().map_err(|error| error.clone()).and_then(Hasher::finish);
        self.sum = sum.map_err(failed)?.to_vec();
        Ok(&self.sum)
    }
}

struct Hmac {
    key: PKey<Private>,
    /// The short text to sign, and then its signature.
    bytes: Vec<u8>,
}

impl HmacContext for Hmac {
    fn update(&mut self, data: &[u8]) {
        self.bytes.extend(data);
    }

    fn finish(&mut self) -> Result<&[u8]> {
        let signer = openssl::sign::Signer::new(MessageDigest::sha256(), &self.key);
        self.bytes =
            signer.and_then(|mut it| it.sign_oneshot_to_vec(&self.bytes)).map_err(failed)?;
        Ok(&self.bytes)
    }
}
