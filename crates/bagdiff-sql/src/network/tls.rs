//! TLS with the levels of verification that database clients define.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Clone, Debug)]
pub(crate) enum TrustedRoots {
    System,
    File(PathBuf),
}

#[derive(Clone, Debug)]
pub(crate) struct TlsOptions {
    /// With `None`, the connection is encrypted and any certificate is accepted.
    pub roots: Option<TrustedRoots>,
    pub verifies_host: bool,
    /// The server must prove that it has its certificate's key even if `roots` is `None`.
    pub binds_channel: bool,
    /// The PEM files of the client's certificate and private key.
    pub client_identity: Option<(PathBuf, PathBuf)>,
}

fn describe_pem_error(path: &Path, error: &pem::Error) -> io::Error {
    // Other variants quote the file, which may be a private key.
    let cause = if let pem::Error::Io(error) = error {
        error.to_string()
    } else {
        "it is not a valid PEM file".into()
    };
    io::Error::other(format!("cannot read {}: {cause}", path.display()))
}

fn read_certificates(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_file_iter(path)
        .and_then(Iterator::collect)
        .map_err(|error| describe_pem_error(path, &error))
}

impl TlsOptions {
    pub(super) fn create_connection(&self, host: &str) -> io::Result<ClientConnection> {
        #[allow(deprecated, reason = "ring has no post-quantum key exchange, but is far smaller than aws-lc")]
        let provider = rustls::crypto::ring::default_provider();
        let roots = match &self.roots {
            None => None,
            Some(TrustedRoots::System) => Some(rustls_native_certs::load_native_certs().certs),
            Some(TrustedRoots::File(path)) => Some(read_certificates(path)?),
        };
        let verifier = Verifier {
            verifies_signature: roots.is_some() || self.binds_channel,
            verifies_host: self.verifies_host,
            roots,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider.into())
            .with_safe_default_protocol_versions()
            .map_err(io::Error::other)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &self.client_identity {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let key =
                    PrivateKeyDer::from_pem_file(key).map_err(|error| describe_pem_error(key, &error))?;
                builder
                    .with_client_auth_cert(read_certificates(certificate)?, key)
                    .map_err(io::Error::other)?
            }
        };
        let server_name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        ClientConnection::new(config.into(), server_name).map_err(io::Error::other)
    }
}

#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    verifies_host: bool,
    /// A signature by an unverified certificate proves nothing, and checking it would reject X.509 version 1.
    verifies_signature: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        server_name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(roots) = &self.roots else { return Ok(ServerCertVerified::assertion()) };
        let (certificate, mut store) = (ParsedCertificate::try_from(end_entity)?, RootCertStore::empty());
        store.add_parsable_certificates(roots.iter().cloned());
        match verify_server_cert_signed_by_trust_anchor(
            &certificate,
            &store,
            intermediates,
            now,
            self.algorithms.all,
        ) {
            // A self-signed certificate may be its own root. WebPKI rejects its CA flag, after it checks the dates.
            Err(Error::InvalidCertificate(rustls::CertificateError::Other(_)))
                if roots.contains(end_entity) => {}
            result => result?,
        }
        if self.verifies_host {
            verify_server_name(&certificate, server_name)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.verifies_signature {
            true => verify_tls12_signature(message, certificate, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        match self.verifies_signature {
            true => verify_tls13_signature(message, certificate, signature, &self.algorithms),
            false => Ok(HandshakeSignatureValid::assertion()),
        }
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
