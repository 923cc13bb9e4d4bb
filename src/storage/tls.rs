//! The certificate authorities that an HTTPS client trusts.

use anyhow::{Result, anyhow, bail};
use ureq::tls::{PemItem, RootCerts};

pub fn read_authorities(path: &str) -> Result<RootCerts> {
    let pem = std::fs::read(path).map_err(|error| anyhow!("cannot read {path}: {error}"))?;
    let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| match item {
        Ok(PemItem::Certificate(certificate)) => Some(certificate),
        _ => None,
    });
    let certificates: Vec<_> = certificates.collect();
    if certificates.is_empty() {
        bail!("{path} holds no certificate in PEM form");
    }
    Ok(RootCerts::new_with_certs(&certificates))
}
