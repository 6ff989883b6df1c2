//! A file on a web server. It is read in ranges if the server can pin its version, and otherwise as one stream.

use std::io::{self, Cursor, Read};
use std::sync::Arc;

use bagdiff::Resources;
use bytes::Bytes;
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore};
use reqwest::header::TRANSFER_ENCODING;
use reqwest::{Response, Url};

use super::error::convert_error;
use super::objects::{Client, Object};
use super::runtime::Runtime;
use super::store::{CONNECT_TIMEOUT, READ_TIMEOUT, build_store, is_plain_http};
use crate::storage::InputFile;
use crate::storage::local::PeekedStream;
use crate::storage::url::Provider;

pub(super) fn open_web_file(url: &str, name: &str, resources: &Resources) -> io::Result<InputFile> {
    let url = Url::parse(url).map_err(|error| io::Error::other(format!("the URL is not valid: {error}")))?;
    let runtime = Runtime::new(resources)?;
    // object_store does not send the user and the password of a URL.
    if url.username().is_empty() && url.password().is_none() {
        let store = build_store(Provider::Http, url.as_str()).map_err(convert_error)?;
        if let Some(object) = runtime.wait_for(&runtime.spawn(probe_ranges(store.clone())))? {
            return Ok(Client::new(runtime, store, resources)
                .make_files(vec![(name.into(), object)])
                .remove(0));
        }
    }
    let response = Some(runtime.run(start_download(url))?);
    let stream = ResponseStream { runtime, response, chunk: Cursor::default() };
    let source = Arc::new(PeekedStream::new(Vec::new(), Box::new(stream)));
    Ok(InputFile { name: name.into(), version: None, source: Some(source) })
}

/// Returns the object if its server supports ranges and has a strong ETag. A signed URL allows only GET.
async fn probe_ranges(store: Arc<dyn ObjectStore>) -> Option<Object> {
    let options = GetOptions { range: Some((0..1).into()), ..GetOptions::default() };
    // The plain request reports a failure, which may be only that an empty file has no first byte.
    let response = store.get_opts(&Path::default(), options).await.ok()?;
    let e_tag = response.meta.e_tag.filter(|tag| !tag.starts_with("W/"));
    e_tag.map(|tag| Object::new(Path::default(), response.meta.size, Some(tag)))
}

async fn start_download(url: Url) -> io::Result<Response> {
    let client = (reqwest::Client::builder().user_agent(concat!("bagdiff/", env!("CARGO_PKG_VERSION"))))
        .https_only(!is_plain_http(url.as_str()))
        .connect_timeout(CONNECT_TIMEOUT)
        .read_timeout(READ_TIMEOUT);
    let response = client.build().map_err(convert_error)?.get(url).send().await;
    let response =
        response.and_then(Response::error_for_status).map_err(|error| convert_error(error.without_url()))?;
    let has_framing =
        response.content_length().is_some() || response.headers().contains_key(TRANSFER_ENCODING);
    if response.status() != reqwest::StatusCode::OK {
        Err(io::Error::other(format!("expected HTTP 200 OK, but the server answered {}", response.status())))
    } else if !has_framing && is_plain_http(response.url().as_str()) {
        Err(io::Error::other(
            "the response has no length, so a truncated download would not be detected; download the file first",
        ))
    } else {
        Ok(response)
    }
}

struct ResponseStream {
    runtime: Runtime,
    /// `None` after an error.
    response: Option<Response>,
    chunk: Cursor<Bytes>,
}

impl Read for ResponseStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.chunk.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            let mut response =
                self.response.take().ok_or_else(|| io::Error::other("the download has failed"))?;
            let (chunk, response) = self
                .runtime
                .run(async move { Ok((response.chunk().await.map_err(convert_error)?, response)) })?;
            self.response = Some(response);
            let Some(chunk) = chunk else { return Ok(0) };
            self.chunk = Cursor::new(chunk);
        }
    }
}
