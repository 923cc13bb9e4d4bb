//! Where a file is: `s3://bucket/path`, `hdfs://namenode/path`, or on this machine.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use super::hdfs::Hdfs;
use super::s3::S3;
use super::variables::{self, Variables};
use super::{FileSystem, Local};

#[derive(Clone, Debug, PartialEq)]
pub struct Address {
    server: Server,
    /// What to give its `FileSystem`.
    pub path: String,
}

#[derive(Clone, Debug, PartialEq)]
enum Server {
    Local,
    S3 {
        scheme: String,
        bucket: String,
    },
    /// A name service, a NameNode's host and port, or nothing for `fs.defaultFS`.
    Hdfs {
        authority: String,
    },
}

impl Address {
    pub fn local(path: impl Into<String>) -> Address {
        Address { server: Server::Local, path: path.into() }
    }

    /// None unless the text has the scheme of S3 or HDFS. As for those stores' own tools, `%`,
    /// `?` and `#` are a part of the path. The error does not quote the text.
    pub fn remote(text: &str) -> Option<Result<Address, String>> {
        let (scheme, rest) = text.split_once(':').filter(|(_, rest)| rest.starts_with('/'))?;
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
            None => ("", rest),
        };
        let server = match &*scheme.to_ascii_lowercase() {
            "s3" | "s3a" => Server::S3 { scheme: scheme.into(), bucket: authority.into() },
            "hdfs" => Server::Hdfs { authority: authority.into() },
            _ => return None,
        };
        Some(server.check().and_then(|()| Ok(Address { server, path: normal(path)? })))
    }

    /// Whether it depends on the current folder.
    pub fn is_relative(&self) -> bool {
        !self.path.starts_with('/')
    }

    /// Reads the store's configuration, and sends nothing yet. Each request is tried again for
    /// as long as `patience`, which may be zero or `FOREVER`.
    pub fn file_system(&self, patience: Duration) -> io::Result<Arc<dyn FileSystem>> {
        self.file_system_with(variables::of_process(), patience)
    }

    /// As `file_system`, with these variables in place of the environment.
    pub fn file_system_with(
        &self,
        variables: impl IntoIterator<Item = (String, String)>,
        patience: Duration,
    ) -> io::Result<Arc<dyn FileSystem>> {
        let variables = Variables::new(variables);
        Ok(match &self.server {
            Server::Local => Arc::new(Local),
            Server::S3 { scheme, bucket } => {
                Arc::new(S3::new(scheme, bucket, &variables, patience)?)
            }
            Server::Hdfs { authority } => Arc::new(Hdfs::new(authority, &variables, patience)?),
        })
    }
}

impl Server {
    fn check(&self) -> Result<(), String> {
        let is_name = |name: &str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
        };
        let is_host = |authority: &str| {
            url::Url::parse(&format!("hdfs://{authority}"))
                .is_ok_and(|url| url.has_host() && !authority.contains(['@', '?', '#', '*', ',']))
        };
        Err(match self {
            Server::S3 { bucket, .. } if bucket.contains('@') => {
                "an S3 address cannot hold keys: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY"
            }
            Server::S3 { bucket, .. } if !is_name(bucket) => {
                "an S3 address is s3://BUCKET/PATH; a server's own address goes in AWS_ENDPOINT_URL"
            }
            Server::Hdfs { authority } if !authority.is_empty() && !is_host(authority) => {
                "an HDFS address is hdfs://HOST:PORT/PATH, hdfs://NAME_SERVICE/PATH or hdfs:///PATH"
            }
            _ => return Ok(()),
        }
        .into())
    }
}

/// With one `/` before each part, and none after the last.
fn normal(path: &str) -> Result<String, String> {
    let parts = Vec::from_iter(path.split('/').filter(|part| !part.is_empty()));
    if parts.iter().any(|part| matches!(*part, "." | "..") || part.contains(char::is_control)) {
        return Err("a path on S3 or HDFS cannot hold `.`, `..` or a control character".into());
    }
    Ok(format!("/{}", parts.join("/")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_keeps_its_path_as_it_is_written() {
        let s3 = |scheme: &str| Server::S3 { scheme: scheme.into(), bucket: "b".into() };
        let hdfs = |authority: &str| Server::Hdfs { authority: authority.into() };
        for (text, server, path) in [
            ("s3://b", s3("s3"), "/"),
            ("S3A://b/in//a%20b/?#*.csv/", s3("S3A"), "/in/a%20b/?#*.csv"),
            ("hdfs://nn:8020/in", hdfs("nn:8020"), "/in"),
            ("hdfs://[::1]:8020/in", hdfs("[::1]:8020"), "/in"),
            ("hdfs:///in", hdfs(""), "/in"),
            ("hdfs:/in", hdfs(""), "/in"),
        ] {
            assert_eq!(Address::remote(text), Some(Ok(Address { server, path: path.into() })));
        }
        for other in ["/in", "s3:in", "file:///in", "gs://b/in", "in/s3://b"] {
            assert_eq!(Address::remote(other), None);
        }
    }

    #[test]
    fn a_wrong_address_is_refused_and_not_quoted() {
        for (text, why) in [
            ("s3a://id:hush@b/in", "cannot hold keys"),
            ("s3://hush:9000/b/in", "AWS_ENDPOINT_URL"),
            ("s3:///hush", "s3://BUCKET/PATH"),
            ("hdfs://hush:port/in", "HOST:PORT"),
            ("hdfs://a:8020,hush:8020/in", "NAME_SERVICE"),
            ("hdfs://nn/hush/../in", "`..`"),
        ] {
            let error = Address::remote(text).unwrap().unwrap_err();
            assert!(error.contains(why) && !error.contains("hush"), "{text}: {error}");
        }
    }
}
