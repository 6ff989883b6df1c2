//! Recognizes the URLs of remote inputs, and removes their credentials.

use std::path::Path;

/// The kind of server that a URL names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Provider {
    Amazon,
    Google,
    Azure,
    Http,
}

/// Returns the provider and the scheme of `url`, and the text after `://`.
pub(super) fn split_scheme(url: &str) -> Option<(Provider, &str, &str)> {
    let (scheme, rest) = url.split_once("://")?;
    let provider = match scheme.to_ascii_lowercase().as_str() {
        "s3" | "s3a" => Provider::Amazon,
        "gs" => Provider::Google,
        "az" | "abfs" | "abfss" => Provider::Azure,
        "http" | "https" => Provider::Http,
        _ => return None,
    };
    Some((provider, scheme, rest))
}

/// Returns whether `path` is the URL of a file or a prefix in an object store or on a web server.
pub fn is_url(path: &Path) -> bool {
    path.to_str().and_then(split_scheme).is_some()
}

/// Formats `path` for output. A URL loses its credentials and its query string, which may be signed.
pub fn format_location(path: &Path) -> String {
    let Some((provider, scheme, mut rest)) = path.to_str().and_then(split_scheme) else {
        return path.display().to_string();
    };
    // In a key, `?` is otherwise a wildcard.
    let is_query = |&index: &usize| {
        provider == Provider::Http || rest[index..].split('/').next().is_some_and(|query| query.contains('='))
    };
    let query_index = rest.find('?').filter(is_query);
    rest = &rest[..query_index.unwrap_or(rest.len())];
    let authority = rest.split('/').next().unwrap_or_default();
    // An unescaped password may contain a slash. Azure's `container@account` is not a credential.
    let has_password = authority.split_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_err());
    let user_end = match provider {
        _ if has_password && !authority.starts_with('[') => rest.rfind('@'),
        Provider::Azure => None,
        _ => authority.rfind('@'),
    };
    format!("{scheme}://{}", &rest[user_end.map_or(0, |index| index + 1)..])
}
