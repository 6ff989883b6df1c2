//! Describes a failed request.
//!
//! The messages of the HTTP clients quote the URL and the response, either of which may hold a signature or a key.
//! Only the status, the error code and the root cause are kept.

use std::error::Error;
use std::io;

use object_store::RetryError;

/// The maximum length of an error code, such as `SignatureDoesNotMatch`.
const MAX_CODE_LEN: usize = 64;

pub(super) fn make_changed_error() -> io::Error {
    io::Error::other("it changed while it was being read; run again when no process is writing to it")
}

pub(super) fn convert_error(error: impl Error + 'static) -> io::Error {
    let causes = || std::iter::successors(Some(&error as &(dyn Error + 'static)), |&cause| cause.source());
    let retry_error = causes().find_map(|cause| cause.downcast_ref::<RetryError>());
    let http_error = causes().find_map(|cause| cause.downcast_ref::<reqwest::Error>());
    let status = retry_error.and_then(RetryError::status).or(http_error.and_then(reqwest::Error::status));
    let root_cause = causes().last().map(|cause| remove_queries(&cause.to_string())).unwrap_or_default();
    let is_credential_request = retry_error.is_some_and(|error| {
        ["/latest/api/token", "/computeMetadata/", "/metadata/identity/"]
            .iter()
            .any(|path| error.to_string().contains(path))
    });
    if is_credential_request {
        return io::Error::other(
            "the environment has no credentials, and the instance metadata service gave none; set the standard \
             environment variables of the cloud",
        );
    }
    let Some(status) = status else {
        let is_truncated = http_error.is_some_and(|error| error.is_body() || error.is_decode());
        let subject = if is_truncated { "the download was cut short" } else { "the request failed" };
        return io::Error::other(format!("{subject}: {root_cause}"));
    };
    let code = retry_error.and_then(RetryError::body).and_then(parse_error_code);
    let response = format!("HTTP {status}{}", code.map(|code| format!(", {code}")).unwrap_or_default());
    match status.as_u16() {
        401 | 403 => io::Error::new(
            io::ErrorKind::PermissionDenied,
            format!("access is denied ({response}); check the credentials and their permissions"),
        ),
        404 => io::Error::new(io::ErrorKind::NotFound, format!("it does not exist ({response})")),
        412 | 416 => make_changed_error(),
        _ => io::Error::other(format!("the server answered {response}")),
    }
}

/// Returns the `Code` element of an XML error response.
fn parse_error_code(body: &str) -> Option<&str> {
    let (code, _) = body.split_once("<Code>")?.1.split_once("</Code>")?;
    (code.len() <= MAX_CODE_LEN && code.bytes().all(|byte| byte.is_ascii_alphanumeric())).then_some(code)
}

fn remove_queries(message: &str) -> String {
    let words = message.split(' ').map(|word| word.split_once('?').map_or(word, |(path, _)| path));
    words.collect::<Vec<_>>().join(" ")
}
