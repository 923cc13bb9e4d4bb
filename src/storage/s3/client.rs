//! An S3 client as the `AWS_*` variables describe it.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use object_store::RetryConfig;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use ureq::tls::RootCerts;

use super::crypto::OpenSsl;
use super::http::Http;
use crate::storage::read_authorities;
use crate::storage::variables::Variables;

/// The server's address, unless it is Amazon's.
pub fn endpoint(variables: &Variables) -> io::Result<Option<&str>> {
    let mut given = ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"].into_iter();
    let Some((name, text)) = given.find_map(|name| Some((name, variables.get(name)?))) else {
        return Ok(None);
    };
    let is_plain = |url: url::Url| ["http", "https"].contains(&url.scheme());
    if !url::Url::parse(text).is_ok_and(is_plain) || text.contains(['@', '?', '#', ' ']) {
        return Err(io::Error::other(format!("{name} has to be like https://HOST:PORT")));
    }
    Ok(Some(text.trim_end_matches('/')))
}

pub fn build(bucket: &str, variables: &Variables, timeout: Duration) -> io::Result<AmazonS3> {
    check_login(variables)?;
    let mut builder = AmazonS3Builder::new();
    for (name, value) in variables.iter().filter(|(name, _)| name.starts_with("AWS_")) {
        let Ok(key) = name.to_ascii_lowercase().parse() else { continue };
        // The library would panic as it put this into a header.
        if value.contains(char::is_control) {
            let why = format!("{name} holds a line break or another control character");
            return Err(io::Error::other(why));
        }
        builder = builder.with_config(key, value);
    }
    if let Some(region) = variables.get("AWS_REGION") {
        builder = builder.with_region(region);
    }
    let authorities = match variables.get("AWS_CA_BUNDLE") {
        Some(path) => read_authorities(path)
            .map_err(|error| io::Error::other(format!("AWS_CA_BUNDLE: {error}")))?,
        None => RootCerts::PlatformVerifier,
    };
    builder
        .with_bucket_name(bucket)
        .with_http_connector(Http::new(authorities, timeout))
        .with_crypto_provider(Arc::new(OpenSsl))
        // Its own retries would be hidden from `status`, and from the check of who made a file.
        .with_retry(RetryConfig { max_retries: 0, ..RetryConfig::default() })
        .build()
        .map_err(|error| io::Error::other(format!("the AWS_* variables are wrong: {error}")))
}

pub fn is_anonymous(variables: &Variables) -> bool {
    is_true(variables, "AWS_SKIP_SIGNATURE")
}

fn is_true(variables: &Variables, name: &str) -> bool {
    let is_yes = |value: &str| ["true", "1", "yes", "y", "on"].contains(&&*value.to_lowercase());
    variables.get(name).is_some_and(is_yes)
}

/// Refuses what would otherwise log in as somebody who was not meant.
fn check_login(variables: &Variables) -> io::Result<()> {
    let has = |name| variables.get(name).is_some();
    let has_role = has("AWS_WEB_IDENTITY_TOKEN_FILE")
        || has("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI")
        || has("AWS_CONTAINER_CREDENTIALS_FULL_URI");
    let why = match (has("AWS_ACCESS_KEY_ID"), has("AWS_SECRET_ACCESS_KEY")) {
        (true, false) => "AWS_ACCESS_KEY_ID is set, but not AWS_SECRET_ACCESS_KEY",
        (false, true) => "AWS_SECRET_ACCESS_KEY is set, but not AWS_ACCESS_KEY_ID",
        (true, true) => return Ok(()),
        _ if has_role || is_anonymous(variables) => return Ok(()),
        _ if has("AWS_PROFILE") => {
            "AWS_PROFILE is not read; put its keys in the environment with: \
             eval \"$(aws configure export-credentials --format env)\""
        }
        _ if is_true(variables, "AWS_EC2_METADATA_DISABLED") => {
            "S3 needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
        }
        _ => return Ok(()),
    };
    Err(io::Error::other(why))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variables(list: &str) -> Variables {
        let pairs = list.split(' ').filter_map(|pair| pair.split_once('='));
        Variables::new(pairs.map(|(name, value)| (format!("AWS_{name}"), value.into())))
    }

    #[test]
    fn a_login_that_cannot_be_what_was_meant_is_refused() {
        for (list, why) in [
            ("ACCESS_KEY_ID=a SECRET_ACCESS_KEY=", "but not AWS_SECRET_ACCESS_KEY"),
            ("SECRET_ACCESS_KEY=b", "but not AWS_ACCESS_KEY_ID"),
            ("PROFILE=work", "export-credentials"),
            ("EC2_METADATA_DISABLED=TRUE", "S3 needs AWS_ACCESS_KEY_ID"),
        ] {
            let error = check_login(&variables(list)).unwrap_err().to_string();
            assert!(error.contains(why), "{list}: {error}");
        }
        check_login(&variables("PROFILE=work ACCESS_KEY_ID=a SECRET_ACCESS_KEY=b")).unwrap();
    }

    #[test]
    fn the_endpoint_for_s3_comes_before_the_general_one() {
        let both = variables("ENDPOINT_URL=http://a ENDPOINT_URL_S3=http://b:9000/");
        assert_eq!(endpoint(&both).unwrap(), Some("http://b:9000"));
        for wrong in ["ENDPOINT_URL=minio:9000", "ENDPOINT_URL=http://me:hush@minio"] {
            let error = endpoint(&variables(wrong)).unwrap_err().to_string();
            assert_eq!(error, "AWS_ENDPOINT_URL has to be like https://HOST:PORT");
        }
    }
}
