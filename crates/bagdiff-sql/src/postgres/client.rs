//! The frontend of PostgreSQL's wire protocol, version 3.0.

use std::io::{self, ErrorKind};

use bytes::BytesMut;
use postgres_protocol::IsNull;
use postgres_protocol::authentication::md5_hash;
use postgres_protocol::authentication::sasl::{
    ChannelBinding, SCRAM_SHA_256, SCRAM_SHA_256_PLUS, ScramSha256,
};
use postgres_protocol::message::frontend;
use ring::digest;

use super::config::{Config, Endpoint, SslMode};
use crate::driver::{ByteCursor, CancelToken, DriverError, DriverResult, RowSink};
use crate::network::{Address, CANCEL_TIMEOUT, Socket, TlsOptions, make_protocol_error};

/// The header of the binary `COPY` format: a signature, no flags and no extension.
const COPY_HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const COPY_TRAILER: &[u8] = b"\xff\xff";
/// The end of the message for a connection that `pg_hba.conf` rejects, perhaps for its use of TLS.
const REJECTED_BY_HBA: &str = "(SQLSTATE 28000)";

/// A column of a statement's result.
pub(super) struct Field {
    pub name: String,
    pub type_id: u32,
    pub type_modifier: i32,
}

pub(super) struct Client {
    pub socket: Socket,
    output: BytesMut,
}

impl Client {
    /// Connects to the first endpoint that accepts the connection.
    pub fn connect(config: &Config, token: &CancelToken) -> DriverResult<Self> {
        let mut first_error = None;
        for endpoint in &config.endpoints {
            let attempts: &[bool] = match (config.ssl_mode, &endpoint.address) {
                (SslMode::Disable, _) | (_, Address::Unix(_)) => &[false],
                (SslMode::Allow, _) => &[false, true],
                (SslMode::Prefer, _) => &[true, false],
                _ => &[true],
            };
            for &requests_tls in attempts {
                let error = match Self::connect_to(config, endpoint, requests_tls, token) {
                    Ok(client) => return Ok(client),
                    Err(error) => error,
                };
                let may_depend_on_tls = match &error {
                    DriverError::Io(error) => error.kind() == ErrorKind::InvalidData,
                    DriverError::Rejected(message) if message.ends_with(REJECTED_BY_HBA) => true,
                    DriverError::Rejected(_) => return Err(error),
                };
                first_error.get_or_insert(error);
                if !may_depend_on_tls {
                    break;
                }
            }
        }
        Err(first_error.expect("there is at least one endpoint"))
    }

    fn connect_to(
        config: &Config,
        endpoint: &Endpoint,
        requests_tls: bool,
        token: &CancelToken,
    ) -> DriverResult<Self> {
        let mut client = Self::new(Socket::connect(&endpoint.address, config.connect_timeout, token)?);
        let has_tls = requests_tls && client.negotiate_tls(&config.tls, &endpoint.host)?;
        if requests_tls && !has_tls && config.ssl_mode >= SslMode::Require {
            return Err(DriverError::Rejected(
                "the server does not support TLS, which sslmode requires".into(),
            ));
        }
        let parameters = [
            ("user", config.user.as_str()),
            ("database", &config.database),
            ("application_name", &config.application_name),
            ("client_encoding", "UTF8"),
        ];
        let options = config.options.as_deref().map(|options| ("options", options));
        frontend::startup_message(parameters.into_iter().chain(options), &mut client.output)?;
        client.authenticate(config, endpoint)?;

        let mut cancel_key = [0; 8];
        client.read_responses(|tag, body| {
            if tag == b'K' {
                cancel_key = body.try_into().ok()?;
            }
            Some(())
        })?;
        let (address, host) = (endpoint.address.clone(), endpoint.host.clone());
        let tls = has_tls.then(|| config.tls.clone());
        // A failure leaves the request running, and the socket then disconnects.
        client
            .socket
            .finish_connecting(move || drop(send_cancel_request(&address, tls.as_ref(), &host, cancel_key)));
        Ok(client)
    }

    fn new(socket: Socket) -> Self {
        Self { socket, output: BytesMut::new() }
    }

    /// Returns false if the server declines.
    fn negotiate_tls(&mut self, options: &TlsOptions, host: &str) -> io::Result<bool> {
        frontend::ssl_request(&mut self.output);
        self.flush()?;
        match self.socket.read_array()? {
            [b'S'] => self.socket.start_tls(options, host).map(|()| true),
            [b'N'] => Ok(false),
            _ => Err(make_protocol_error("a PostgreSQL response")),
        }
    }

    fn authenticate(&mut self, config: &Config, endpoint: &Endpoint) -> DriverResult<()> {
        let reject = |message: &str| DriverError::Rejected(message.into());
        let get_password = || {
            endpoint.password.as_deref().map(str::as_bytes).ok_or_else(|| {
                reject(
                    "the server requires a password; set PGPASSWORD, or add it to ~/.pgpass with mode 0600",
                )
            })
        };
        let unbound_error =
            || reject("channel_binding=require needs TLS and SCRAM, which the server did not offer");
        let (mut scram, mut is_server_verified) = (None::<ScramSha256>, false);
        loop {
            self.flush()?;
            let (method, data) = match self.read_message()? {
                (b'R', body) if let Some((method, data)) = body.split_first_chunk() => {
                    (u32::from_be_bytes(*method), data.to_vec())
                }
                (b'E', body) => return Err(DriverError::Rejected(format_error(body))),
                _ => return Err(make_protocol_error("a PostgreSQL authentication request").into()),
            };
            match (method, &mut scram) {
                (0 | 3 | 5, None) if config.tls.binds_channel => return Err(unbound_error()),
                (0, None) => return Ok(()),
                (0, Some(_)) if is_server_verified => return Ok(()),
                (3, None) => frontend::password_message(get_password()?, &mut self.output)?,
                (5, None) if let Some(&salt) = data.first_chunk() => {
                    let hash = md5_hash(config.user.as_bytes(), get_password()?, salt);
                    frontend::password_message(hash.as_bytes(), &mut self.output)?;
                }
                (10, None) => {
                    let (mechanism, binding) = match self.socket.get_server_certificate() {
                        _ if !config.tls.binds_channel => (SCRAM_SHA_256, ChannelBinding::unsupported()),
                        Some(certificate) => (SCRAM_SHA_256_PLUS, make_channel_binding(certificate)),
                        None => return Err(unbound_error()),
                    };
                    let scram = scram.insert(ScramSha256::new(get_password()?, binding));
                    frontend::sasl_initial_response(mechanism, scram.message(), &mut self.output)?;
                }
                (11, Some(scram)) => {
                    scram.update(&data)?;
                    frontend::sasl_response(scram.message(), &mut self.output)?;
                }
                (12, Some(scram)) => is_server_verified = scram.finish(&data).map(|()| true)?,
                _ => {
                    return Err(reject(&format!(
                        "the server requests authentication method {method}; SCRAM, MD5, plain passwords and \
                         certificates are supported"
                    )));
                }
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        self.socket.write_all(&self.output.split())
    }

    /// Returns the tag and the body of the next message.
    #[inline(always)]
    fn read_message(&mut self) -> io::Result<(u8, &[u8])> {
        let [tag, len @ ..] = self.socket.read_array::<5>()?;
        let len =
            u32::from_be_bytes(len).checked_sub(4).ok_or_else(|| make_protocol_error("a valid message"))?;
        Ok((tag, self.socket.read_bytes(len as usize)?))
    }

    /// Sends the pending requests, and passes each response to `on_message` until the server is ready again.
    /// `on_message` returns `None` for a malformed one.
    #[inline(always)]
    fn read_responses(&mut self, mut on_message: impl FnMut(u8, &[u8]) -> Option<()>) -> DriverResult<()> {
        self.flush()?;
        let mut server_error = None;
        loop {
            match self.read_message() {
                Ok((b'Z', _)) => {
                    return server_error.map_or(Ok(()), |message| Err(DriverError::Rejected(message)));
                }
                Ok((b'E', body)) => server_error = Some(format_error(body)),
                Ok((tag, body)) => {
                    on_message(tag, body).ok_or_else(|| make_protocol_error("a valid message"))?
                }
                // A server that ends the session first says why.
                Err(error) => return Err(server_error.map_or(error, io::Error::other).into()),
            }
        }
    }

    /// Runs the statements in `sql` and returns their rows as text, in which null is empty.
    pub fn query<const N: usize>(&mut self, sql: &str) -> DriverResult<Vec<[String; N]>> {
        frontend::query(sql, &mut self.output)?;
        let mut rows = Vec::new();
        self.read_responses(|tag, body| {
            if tag == b'D' {
                let (mut cursor, mut row) = (ByteCursor::new(body.get(2..)?), [const { String::new() }; N]);
                for value in &mut row {
                    let len = i32::from_be_bytes(cursor.read_array()?).max(0);
                    *value = String::from_utf8_lossy(cursor.take(len as usize)?.bytes()).into();
                }
                rows.push(row);
            }
            Some(())
        })?;
        Ok(rows)
    }

    /// Prepares the unnamed statement, which the server accepts only if `sql` is a single one.
    pub fn prepare(&mut self, sql: &str) -> DriverResult<Vec<Field>> {
        frontend::parse("", sql, [], &mut self.output)?;
        frontend::describe(b'S', "", &mut self.output)?;
        frontend::sync(&mut self.output);
        let mut fields = Vec::new();
        self.read_responses(|tag, body| {
            let mut cursor = ByteCursor::new(if tag == b'T' { body.get(2..)? } else { &[] });
            while !cursor.is_empty() {
                let name = String::from_utf8_lossy(cursor.read_c_string()?).into();
                let [_, _, _, _, _, _, type_id @ .., _, _] = cursor.read_array::<12>()?;
                let [type_modifier @ .., _, _] = cursor.read_array::<6>()?;
                let (type_id, type_modifier) =
                    (u32::from_be_bytes(type_id), i32::from_be_bytes(type_modifier));
                fields.push(Field { name, type_id, type_modifier });
            }
            Some(())
        })?;
        Ok(fields)
    }

    /// Runs the unnamed statement, with each column in binary or text format as `are_binary` says.
    pub fn execute(
        &mut self,
        are_binary: impl Iterator<Item = bool>,
        sink: &mut dyn RowSink,
    ) -> DriverResult<()> {
        frontend::bind(
            "",
            "",
            [],
            [(); 0],
            |(), _| Ok(IsNull::Yes),
            are_binary.map(i16::from),
            &mut self.output,
        )
        .map_err(|_| io::Error::other("the result has too many columns"))?;
        frontend::execute("", 0, &mut self.output)?;
        frontend::sync(&mut self.output);
        self.read_responses(|tag, body| {
            if tag == b'D' {
                sink.push_row(body);
            }
            Some(())
        })
    }

    /// Runs a binary `COPY … TO STDOUT`. Each message is one row, in the layout that [`Self::execute`] gives.
    pub fn copy_out(&mut self, sql: &str, sink: &mut dyn RowSink) -> DriverResult<()> {
        frontend::query(sql, &mut self.output)?;
        let mut is_first = true;
        self.read_responses(|tag, body| {
            if tag == b'd' {
                let row = if std::mem::take(&mut is_first) { body.strip_prefix(COPY_HEADER)? } else { body };
                if !row.is_empty() && row != COPY_TRAILER {
                    sink.push_row(row);
                }
            }
            Some(())
        })
    }
}

/// Without this message, the server logs the end of the connection as an error.
impl Drop for Client {
    fn drop(&mut self) {
        frontend::terminate(&mut self.output);
        let _ = self.flush();
    }
}

fn send_cancel_request(
    address: &Address,
    tls: Option<&TlsOptions>,
    host: &str,
    key: [u8; 8],
) -> io::Result<()> {
    let mut client =
        Client::new(Socket::connect(address, Some(CANCEL_TIMEOUT), &CancelToken::new(&Default::default()))?);
    tls.map(|options| client.negotiate_tls(options, host)).transpose()?;
    let key = i64::from_be_bytes(key);
    frontend::cancel_request((key >> 32) as i32, key as i32, &mut client.output);
    client.flush()?;
    // The server disconnects once it has signalled the query, after which no later request can be affected.
    client.socket.read_bytes(1).map(drop)
}

/// Hashes `certificate` as RFC 5929 requires: with the hash of its signature algorithm, or at least SHA-256.
fn make_channel_binding(certificate: &[u8]) -> ChannelBinding {
    const RSA_PREFIX: &[u8] = b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01";
    const ECDSA_PREFIX: &[u8] = b"\x06\x08\x2a\x86\x48\xce\x3d\x04\x03";
    // The signature algorithm is the first object identifier of a certificate.
    let algorithm = (0..certificate.len()).find_map(|offset| {
        match (
            certificate[offset..].strip_prefix(RSA_PREFIX),
            certificate[offset..].strip_prefix(ECDSA_PREFIX),
        ) {
            (Some([12, ..]), _) | (_, Some([3, ..])) => Some(&digest::SHA384),
            (Some([13, ..]), _) | (_, Some([4, ..])) => Some(&digest::SHA512),
            (rsa, ecdsa) => rsa.or(ecdsa).map(|_| &digest::SHA256),
        }
    });
    let hash = digest::digest(algorithm.unwrap_or(&digest::SHA256), certificate);
    ChannelBinding::tls_server_end_point(hash.as_ref().into())
}

fn format_error(body: &[u8]) -> String {
    let get_field = |code| {
        let field = body.split(|&byte| byte == 0).find_map(|field| field.strip_prefix(&[code]));
        String::from_utf8_lossy(field.unwrap_or_default())
    };
    format!("{} (SQLSTATE {})", get_field(b'M'), get_field(b'C'))
}
