//! Configures the client of each provider from its standard environment variables.

use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::azure::{AzureConfigKey, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey};
use object_store::http::HttpBuilder;
use object_store::{ClientConfigKey, ObjectStore, RetryConfig};

use crate::storage::url::Provider;

pub(super) const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// The longest that a server may send nothing.
pub(super) const READ_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_RETRIES: usize = 5;
const RETRY_TIMEOUT: Duration = Duration::from_secs(60);

/// Creates the client for `url`, which is a bucket, a container, or a file on a web server.
pub(super) fn build_store(provider: Provider, url: &str) -> object_store::Result<Arc<dyn ObjectStore>> {
    // The builders have the same methods, but no common trait.
    macro_rules! build {
        ($builder:expr, $make_key:expr, $endpoint_keys:expr) => {{
            let builder = $builder;
            let endpoint = $endpoint_keys.iter().find_map(|key| builder.get_config_value(key));
            build!(builder, $make_key, @endpoint.unwrap_or_default().as_str())
        }};
        ($builder:expr, $make_key:expr, @$endpoint:expr) => {{
            let retry = RetryConfig { max_retries: MAX_RETRIES, retry_timeout: RETRY_TIMEOUT, ..Default::default() };
            let mut builder = $builder.with_url(url).with_retry(retry);
            for (key, value) in list_client_options($endpoint) {
                builder = builder.with_config($make_key(key), value);
            }
            Ok(Arc::new(builder.build()?))
        }};
    }
    match provider {
        Provider::Amazon => build!(
            AmazonS3Builder::from_env(),
            AmazonS3ConfigKey::Client,
            [AmazonS3ConfigKey::S3Endpoint, AmazonS3ConfigKey::Endpoint]
        ),
        Provider::Google => {
            build!(GoogleCloudStorageBuilder::from_env(), GoogleConfigKey::Client, [GoogleConfigKey::BaseUrl])
        }
        Provider::Azure => {
            build!(MicrosoftAzureBuilder::from_env(), AzureConfigKey::Client, [AzureConfigKey::Endpoint])
        }
        Provider::Http => build!(HttpBuilder::new(), std::convert::identity, @url),
    }
}

fn list_client_options(endpoint: &str) -> Vec<(ClientConfigKey, String)> {
    let mut options = vec![
        // A slow link is not a failure, so it is the read timeout that ends a request.
        (ClientConfigKey::Timeout, "1day".into()),
        (ClientConfigKey::ConnectTimeout, format!("{}s", CONNECT_TIMEOUT.as_secs())),
        (ClientConfigKey::ReadTimeout, format!("{}s", READ_TIMEOUT.as_secs())),
    ];
    options.extend(is_plain_http(endpoint).then(|| (ClientConfigKey::AllowHttp, "true".into())));
    options
}

pub(super) fn is_plain_http(url: &str) -> bool {
    url.get(..5).is_some_and(|scheme| scheme.eq_ignore_ascii_case("http:"))
}
