//! Carries `object_store`'s requests with `ureq`, on the caller's thread, and judges the answers.

use std::error::Error;
use std::io::{self, ErrorKind, Read};
use std::time::Duration;

use http_body_util::BodyExt;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
};
use object_store::path::Path;
use roxmltree::{Document, Node};
use ureq::http::{Method, Request, Response, response::Parts};
use ureq::tls::{RootCerts, TlsConfig, TlsProvider};

use crate::storage::replaced;
use crate::storage::retries::away;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Debug)]
pub struct Http(ureq::Agent);

impl Http {
    pub fn new(authorities: RootCerts, timeout: Duration) -> Http {
        let tls = TlsConfig::builder().provider(TlsProvider::NativeTls).root_certs(authorities);
        let config = ureq::Agent::config_builder()
            .tls_config(tls.build())
            .user_agent(concat!("stormcql/", env!("CARGO_PKG_VERSION")))
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .timeout_per_read(Some(timeout))
            .timeout_per_write(Some(timeout));
        Http(config.build().into())
    }

    fn send(&self, request: Request<&[u8]>) -> io::Result<HttpResponse> {
        let is_listing = request.uri().query().is_some_and(|it| it.contains("list-type="));
        let method = request.method().clone();
        let has_body = [Method::PUT, Method::POST].contains(&method);
        let sent = if has_body { self.0.run(request) } else { self.0.run(request.map(drop)) };
        let (head, mut reader) = sent.map_err(unanswered)?.into_parts();
        let mut body = Vec::new();
        reader.as_reader().read_to_end(&mut body).map_err(|error| unanswered(error.into()))?;
        // A copy, or the end of an upload, can fail after its 200 has been sent.
        if !head.status.is_success() || has_body && field(&body, "Code").is_some() {
            return Err(refusal(&method, &head, &body));
        }
        let body = if is_listing { without_odd_keys(body) } else { body };
        Ok(Response::from_parts(head, body.into()))
    }
}

impl HttpConnector for Http {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.clone()))
    }
}

#[async_trait::async_trait]
impl HttpService for Http {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let (head, body) = request.into_parts();
        let body = body.collect().await?.to_bytes();
        let answer = self.send(Request::from_parts(head, &body[..]));
        answer.map_err(|error| HttpError::new(HttpErrorKind::Unknown, error))
    }
}

/// The error that `Http` gave, without the words that `object_store` has put around it.
pub fn cause(error: object_store::Error) -> io::Error {
    let chain = std::iter::successors(Some(&error as &(dyn Error + 'static)), |&it| it.source());
    match chain.filter_map(|it| it.downcast_ref::<io::Error>()).next() {
        Some(ours) => io::Error::new(ours.kind(), ours.to_string()),
        None => io::Error::other(error.to_string()),
    }
}

fn unanswered(error: ureq::Error) -> io::Error {
    match error {
        _ if error.to_string().contains("certificate verify failed") => io::Error::other(format!(
            "its certificate is not trusted (AWS_CA_BUNDLE names other authorities): {error}"
        )),
        ureq::Error::BadUri(_) | ureq::Error::Http(_) => io::Error::other(error.to_string()),
        ureq::Error::Timeout(_) => away("it has not answered"),
        ureq::Error::Io(error) => away(error),
        error => away(error),
    }
}

fn child<'a>(node: Node<'a, '_>, name: &str) -> Option<&'a str> {
    node.children().find(|it| it.tag_name().name() == name)?.text()
}

/// A part of an answer that is an `<Error>`.
fn field(body: &[u8], name: &str) -> Option<String> {
    let document = Document::parse(std::str::from_utf8(body).ok()?.trim_start()).ok()?;
    let error = document.root().descendants().take(3).find(|it| it.tag_name().name() == "Error")?;
    child(error, name).map(String::from)
}

/// It quotes no more than the code and the message, since the rest may repeat a secret.
fn refusal(method: &Method, head: &Parts, body: &[u8]) -> io::Error {
    let code = field(body, "Code");
    // A proxy that has lost its server may answer so, and a file that is taken for gone is given up.
    // S3 itself leaves out the code only for HEAD.
    if head.status.as_u16() == 404 && code.is_none() && *method != Method::HEAD {
        return away("something other than S3 has answered 404 Not Found");
    }
    let code = code.unwrap_or_else(|| head.status.to_string());
    let said = field(body, "Message").map_or(code.clone(), |message| format!("{message} ({code})"));
    let region = head.headers.get("x-amz-bucket-region").and_then(|it| it.to_str().ok());
    let kind = match (head.status.as_u16(), &*code) {
        (_, "InternalError" | "SlowDown" | "ServiceUnavailable" | "RequestTimeout")
        // A request that was held up, or damaged on its way.
        | (_, "IncompleteBody" | "BadDigest" | "XAmzContentSHA256Mismatch")
        | (_, "ConditionalRequestConflict" | "OperationAborted")
        | (408 | 429 | 500 | 502..=599, _) => return away(said),
        (301 | 307, _) | (400, "AuthorizationHeaderMalformed") if region.is_some() => {
            let region = region.unwrap_or_default();
            return io::Error::other(format!("the bucket is in {region}: set AWS_REGION to that"));
        }
        (_, "NoSuchBucket") => ErrorKind::Other,
        (404, _) => ErrorKind::NotFound,
        (401 | 403, _) => ErrorKind::PermissionDenied,
        (412, _) => return replaced(),
        (416, _) => ErrorKind::UnexpectedEof,
        _ => ErrorKind::Other,
    };
    io::Error::new(kind, said)
}

/// `object_store` would take a folder's marker, whose key ends in `/`, for an empty file. And one
/// key that is no path, such as `a//b`, would fail its whole listing.
fn without_odd_keys(listing: Vec<u8>) -> Vec<u8> {
    static WARNED: std::sync::Once = std::sync::Once::new();
    let is_odd = |node: &Node| {
        let is_file = node.tag_name().name() == "Contents";
        let Some(key) = child(*node, if is_file { "Key" } else { "Prefix" }) else { return false };
        let is_path = !key.starts_with('/') && Path::parse(key).is_ok();
        if !is_path {
            WARNED.call_once(|| log::warn!("S3 keys that are no paths are passed over: {key:?}"));
        }
        !is_path || is_file && key.ends_with('/')
    };
    let document = std::str::from_utf8(&listing).ok().and_then(|text| Document::parse(text).ok());
    let Some(document) = document else { return listing };
    let (mut kept, mut copied) = (Vec::new(), 0);
    for odd in document.root_element().children().filter(is_odd) {
        kept.extend(&listing[copied..odd.range().start]);
        copied = odd.range().end;
    }
    kept.extend(&listing[copied..]);
    kept
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::storage::is_away;

    #[test]
    fn a_listing_loses_its_markers_and_its_keys_that_are_no_paths() {
        let file = |key| format!("<Contents><Key>{key}</Key></Contents>");
        let folder = |key| format!("<CommonPrefixes><Prefix>{key}</Prefix></CommonPrefixes>");
        let listing = |inside: &[String]| format!("<R><Prefix>a/</Prefix>{}</R>", inside.concat());
        let all = [file("a/"), file("a/é"), file("a//b"), folder("a/c/"), folder("a//")];
        let kept = String::from_utf8(without_odd_keys(listing(&all).into())).unwrap();
        assert_eq!(kept, listing(&[file("a/é"), folder("a/c/")]));
    }

    #[test]
    fn an_answer_is_judged_by_its_status_and_its_code() {
        let judge = |status: u16, code: &str| {
            let head = Response::builder().status(status).header("x-amz-bucket-region", "eu-1");
            let body = format!("<Error><Code>{code}</Code><Token>hush</Token></Error>");
            refusal(&Method::GET, &head.body(()).unwrap().into_parts().0, body.as_bytes())
        };
        assert!(is_away(&judge(503, "SlowDown")) && is_away(&judge(200, "InternalError")));
        assert!(is_away(&judge(409, "ConditionalRequestConflict")));
        assert!(!is_away(&judge(501, "NotImplemented")));
        assert_eq!(judge(404, "NoSuchKey").kind(), ErrorKind::NotFound);
        assert_ne!(judge(404, "NoSuchBucket").kind(), ErrorKind::NotFound);
        assert_eq!(judge(400, "ExpiredToken").to_string(), "ExpiredToken");
        assert!(judge(301, "PermanentRedirect").to_string().contains("is in eu-1: set AWS_REGION"));
    }

    #[test]
    fn a_404_of_a_proxy_does_not_say_that_a_file_is_gone() {
        let head = Response::builder().status(404).body(()).unwrap().into_parts().0;
        for method in [Method::GET, Method::PUT, Method::POST] {
            assert!(is_away(&refusal(&method, &head, b"404 page not found")), "{method}");
        }
        assert_eq!(refusal(&Method::HEAD, &head, b"").kind(), ErrorKind::NotFound);
    }
}
