//! The client side of the MySQL protocol, version 4.1.

use std::io;

use ring::digest::{self, SHA1_FOR_LEGACY_USE_ONLY, SHA256};

use super::config::{Config, SslMode};
use super::decoder::{Field, read_length, read_string};
use crate::driver::{ByteCursor, CancelToken, DriverError, DriverResult, RowSink};
use crate::network::{Address, CANCEL_TIMEOUT, Socket, make_protocol_error};

/// A payload of this length continues in the next packet.
const MAX_PAYLOAD_BYTES: usize = 0xff_ffff;
const UTF8MB4_GENERAL_CI: u8 = 45;

// Capability flags. Multiple statements and LOAD DATA LOCAL are never enabled.
/// MariaDB clears this flag, and then has further capabilities.
const IS_MYSQL: u32 = 1;
const LONG_FLAG: u32 = 1 << 2;
const CONNECT_WITH_DB: u32 = 1 << 3;
const PROTOCOL_41: u32 = 1 << 9;
const SSL: u32 = 1 << 11;
const TRANSACTIONS: u32 = 1 << 13;
const SECURE_CONNECTION: u32 = 1 << 15;
const PLUGIN_AUTH: u32 = 1 << 19;
/// MariaDB names the types that the protocol has no code for, such as UUID and JSON.
const MARIADB_EXTENDED_METADATA: u32 = 1 << 3;

// The first byte of a request.
const QUIT: u8 = 0x01;
const QUERY: u8 = 0x03;
const STATEMENT_PREPARE: u8 = 0x16;
const STATEMENT_EXECUTE: u8 = 0x17;
const STATEMENT_CLOSE: u8 = 0x19;

// The first byte of a response.
const OK: u8 = 0x00;
const MORE_DATA: u8 = 0x01;
const NULL: u8 = 0xfb;
const EOF: u8 = 0xfe;
const ERROR: u8 = 0xff;

const NATIVE_PASSWORD: &[u8] = b"mysql_native_password";
const CACHING_SHA2_PASSWORD: &[u8] = b"caching_sha2_password";

/// The first packet from the server.
struct Greeting {
    connection_id: u32,
    capabilities: u32,
    mariadb_capabilities: u32,
    nonce: Vec<u8>,
    has_caching_sha2: bool,
}

impl Greeting {
    fn parse(mut packet: ByteCursor<'_>) -> Option<Self> {
        (packet.read_u8()? == 10).then_some(())?;
        let _server_version = packet.read_c_string()?;
        let connection_id = u32::from_le_bytes(packet.read_array()?);
        let mut nonce = packet.take(8)?.bytes().to_vec();
        let [_, a, b, _, _, _, c, d, _, _, _, _, _, _, _, mariadb_capabilities @ ..] =
            packet.read_array::<19>()?;
        let capabilities = u32::from_le_bytes([a, b, c, d]);
        nonce.extend(&packet.read_array::<13>()?[..12]);
        Some(Self {
            connection_id,
            capabilities,
            mariadb_capabilities: if capabilities & IS_MYSQL == 0 {
                u32::from_le_bytes(mariadb_capabilities)
            } else {
                0
            },
            nonce,
            has_caching_sha2: packet.bytes().starts_with(CACHING_SHA2_PASSWORD),
        })
    }
}

pub(super) struct Client {
    pub socket: Socket,
    sequence_number: u8,
    has_extended_metadata: bool,
    /// The payload of a packet that arrived in several parts.
    long_payload: Vec<u8>,
}

fn check_packet<T>(parsed: Option<T>) -> io::Result<T> {
    parsed.ok_or_else(|| make_protocol_error("a valid MySQL packet"))
}

impl Client {
    pub fn connect(config: &Config, token: &CancelToken) -> DriverResult<Self> {
        let (mut client, connection_id) = Self::log_in(config, token)?;
        let config = Config { connect_timeout: Some(CANCEL_TIMEOUT), ..config.clone() };
        client.socket.finish_connecting(move || {
            // A failure leaves the request running, and the socket then disconnects.
            let _ = Self::log_in(&config, &CancelToken::new(&Default::default()))
                .and_then(|(mut client, _)| client.query::<0>(&format!("KILL QUERY {connection_id}")));
        });
        Ok(client)
    }

    /// Returns the client and its connection ID.
    fn log_in(config: &Config, token: &CancelToken) -> DriverResult<(Self, u32)> {
        let socket = Socket::connect(&config.address, config.connect_timeout, token)?;
        let mut client =
            Self { socket, sequence_number: 0, has_extended_metadata: false, long_payload: Vec::new() };
        let greeting = check_packet(Greeting::parse(ByteCursor::new(client.read_packet()?)))?;
        let tls_host = match &config.address {
            Address::Tcp { .. }
                if greeting.capabilities & SSL == 0 && config.ssl_mode >= SslMode::Required =>
            {
                return Err(DriverError::Rejected(
                    "the server does not support TLS, which ssl-mode requires".into(),
                ));
            }
            Address::Tcp { host, .. }
                if greeting.capabilities & SSL != 0 && config.ssl_mode != SslMode::Disabled =>
            {
                Some(host)
            }
            _ => None,
        };
        let capabilities = greeting.capabilities & IS_MYSQL
            | (LONG_FLAG | PROTOCOL_41 | TRANSACTIONS | SECURE_CONNECTION | PLUGIN_AUTH)
            | tls_host.map_or(0, |_| SSL)
            | config.database.as_ref().map_or(0, |_| CONNECT_WITH_DB);
        let mariadb_capabilities = greeting.mariadb_capabilities & MARIADB_EXTENDED_METADATA;
        client.has_extended_metadata = mariadb_capabilities != 0;
        let mut response = [
            &capabilities.to_le_bytes()[..],
            &(1u32 << 30).to_le_bytes(),
            &[UTF8MB4_GENERAL_CI],
            &[0; 19],
            &mariadb_capabilities.to_le_bytes(),
        ]
        .concat();
        if let Some(host) = tls_host {
            client.write_packet(&response)?;
            client.socket.start_tls(&config.tls, host)?;
        }

        let plugin = if greeting.has_caching_sha2 { CACHING_SHA2_PASSWORD } else { NATIVE_PASSWORD };
        let proof = scramble_password(plugin, &config.password, &greeting.nonce)?;
        response.extend([config.user.as_bytes(), &[0, proof.len() as u8], &proof].concat());
        for text in config.database.as_deref().map(str::as_bytes).into_iter().chain([plugin]) {
            response.extend(text.iter().chain(&[0]));
        }
        client.write_packet(&response)?;
        client.authenticate(config, tls_host.is_some() || matches!(config.address, Address::Unix(_)))?;
        Ok((client, greeting.connection_id))
    }

    fn authenticate(&mut self, config: &Config, is_secure: bool) -> DriverResult<()> {
        loop {
            let response = match self.read_packet()? {
                [OK, ..] => return Ok(()),
                // `caching_sha2_password` found the proof in its cache.
                [MORE_DATA, 3] => continue,
                [MORE_DATA, 4] if is_secure => [config.password.as_bytes(), &[0]].concat(),
                [MORE_DATA, 4] => {
                    return Err(DriverError::Rejected(
                        "the password is wrong, or caching_sha2_password needs TLS to check it; set ssl-mode=REQUIRED"
                            .into(),
                    ));
                }
                // The account uses another plugin.
                [EOF, request @ ..] => {
                    let mut request = ByteCursor::new(request);
                    let plugin = check_packet(request.read_c_string())?;
                    scramble_password(
                        plugin,
                        &config.password,
                        request.bytes().get(..20).unwrap_or_default(),
                    )?
                }
                _ => return Err(make_protocol_error("a MySQL authentication result").into()),
            };
            self.write_packet(&response)?;
        }
    }

    fn write_packet(&mut self, payload: &[u8]) -> DriverResult<()> {
        if payload.len() >= MAX_PAYLOAD_BYTES {
            return Err(DriverError::Rejected("the query is longer than the limit of 16 MiB".into()));
        }
        let header = payload.len() as u32 | u32::from(self.sequence_number) << 24;
        self.sequence_number = self.sequence_number.wrapping_add(1);
        Ok(self.socket.write_all(&[&header.to_le_bytes(), payload].concat())?)
    }

    fn send_request(&mut self, command: u8, arguments: &[u8]) -> DriverResult<()> {
        self.sequence_number = 0;
        self.write_packet(&[&[command], arguments].concat())
    }

    #[inline(always)]
    fn read_payload_len(&mut self) -> io::Result<usize> {
        let [a, b, c, sequence_number] = self.socket.read_array()?;
        self.sequence_number = sequence_number.wrapping_add(1);
        Ok(u32::from_le_bytes([a, b, c, 0]) as usize)
    }

    /// Returns the next payload. An error packet, which ends any response, is an error.
    #[inline(always)]
    fn read_packet(&mut self) -> DriverResult<&[u8]> {
        let mut len = self.read_payload_len()?;
        let payload = if len < MAX_PAYLOAD_BYTES {
            self.socket.read_bytes(len)?
        } else {
            self.long_payload.clear();
            while len == MAX_PAYLOAD_BYTES {
                self.long_payload.extend_from_slice(self.socket.read_bytes(len)?);
                len = self.read_payload_len()?;
            }
            self.long_payload.extend_from_slice(self.socket.read_bytes(len)?);
            &self.long_payload
        };
        match payload {
            [ERROR, a, b, b'#', _, _, _, _, _, message @ ..] | [ERROR, a, b, message @ ..] => {
                let (message, code) = (String::from_utf8_lossy(message), u16::from_le_bytes([*a, *b]));
                Err(DriverError::Rejected(format!("{message} (error {code})")))
            }
            _ => Ok(payload),
        }
    }

    /// Passes packets to `on_packet`, which returns `None` for a malformed one, up to the end marker.
    #[inline(always)]
    fn read_until_eof(&mut self, mut on_packet: impl FnMut(&[u8]) -> Option<()>) -> DriverResult<()> {
        loop {
            match self.read_packet()? {
                [EOF, rest @ ..] if rest.len() < 8 => return Ok(()),
                packet => check_packet(on_packet(packet))?,
            }
        }
    }

    fn read_fields(&mut self, field_count: usize) -> DriverResult<Vec<Field>> {
        let (mut fields, has_extended_metadata) = (Vec::new(), self.has_extended_metadata);
        if field_count > 0 {
            self.read_until_eof(|packet| {
                Field::parse(packet, has_extended_metadata).map(|field| fields.push(field))
            })?;
        }
        Ok(fields)
    }

    /// Reads the start of a result. Rows follow unless it has no fields.
    fn read_result_header(&mut self) -> DriverResult<Vec<Field>> {
        let field_count = check_packet(read_length(&mut ByteCursor::new(self.read_packet()?)))?;
        self.read_fields(field_count)
    }

    /// Runs `sql` and returns the first `N` columns of its rows as text, in which null is empty.
    pub fn query<const N: usize>(&mut self, sql: &str) -> DriverResult<Vec<[String; N]>> {
        self.send_request(QUERY, sql.as_bytes())?;
        let mut rows = Vec::new();
        if !self.read_result_header()?.is_empty() {
            self.read_until_eof(|packet| {
                let (mut cursor, mut row) = (ByteCursor::new(packet), [const { String::new() }; N]);
                for value in &mut row {
                    match cursor.bytes() {
                        [NULL, ..] => drop(cursor.read_u8()),
                        _ => *value = String::from_utf8_lossy(read_string(&mut cursor)?.bytes()).into(),
                    }
                }
                rows.push(row);
                Some(())
            })?;
        }
        Ok(rows)
    }

    /// Prepares `sql`, and passes the statement's ID and fields to `use_statement`.
    fn with_statement<T>(
        &mut self,
        sql: &str,
        use_statement: impl FnOnce(&mut Self, [u8; 4], Vec<Field>) -> DriverResult<T>,
    ) -> DriverResult<T> {
        self.send_request(STATEMENT_PREPARE, sql.as_bytes())?;
        let [_, statement_id @ .., a, b, c, d] = *check_packet(self.read_packet()?.first_chunk::<9>())?;
        let parameters = self.read_fields(u16::from_le_bytes([c, d]).into())?;
        let fields = self.read_fields(u16::from_le_bytes([a, b]).into())?;
        let result = match parameters.len() {
            0 => use_statement(self, statement_id, fields),
            count => Err(DriverError::Rejected(format!("the query must have no parameters, got {count}"))),
        };
        let close_result = self.send_request(STATEMENT_CLOSE, &statement_id);
        result.and_then(|value| close_result.map(|()| value))
    }

    /// Returns the fields of the result of `sql` without running it.
    pub fn describe(&mut self, sql: &str) -> DriverResult<Vec<Field>> {
        self.with_statement(sql, |_, _, fields| Ok(fields))
    }

    /// Runs `sql`, passes its rows to `sink` in the binary format, which unlike text has every bit of a float, and
    /// returns its fields.
    pub fn execute(&mut self, sql: &str, sink: &mut dyn RowSink) -> DriverResult<Vec<Field>> {
        self.with_statement(sql, |client, statement_id, _| {
            // No cursor, and one iteration.
            client.send_request(STATEMENT_EXECUTE, &[&statement_id[..], &[0, 1, 0, 0, 0]].concat())?;
            let fields = client.read_result_header()?;
            if !fields.is_empty() {
                sink.set_decoder(Box::new(super::decoder::MysqlDecoder::new(&fields)));
                client.read_until_eof(|row| {
                    sink.push_row(row);
                    Some(())
                })?;
            }
            Ok(fields)
        })
    }
}

/// Without this request, the server logs the end of the connection as an error.
impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.send_request(QUIT, &[]);
    }
}

/// Returns the proof of `password` for an authentication `plugin`.
fn scramble_password(plugin: &[u8], password: &str, nonce: &[u8]) -> DriverResult<Vec<u8>> {
    let algorithm = match plugin {
        NATIVE_PASSWORD => &SHA1_FOR_LEGACY_USE_ONLY,
        CACHING_SHA2_PASSWORD => &SHA256,
        _ => {
            return Err(DriverError::Rejected(format!(
                "the account uses the authentication plugin {}; mysql_native_password and caching_sha2_password \
                 are supported",
                plugin.escape_ascii()
            )));
        }
    };
    if password.is_empty() {
        return Ok(Vec::new());
    }
    let hash = |bytes: &[u8]| digest::digest(algorithm, bytes).as_ref().to_vec();
    let password_hash = hash(password.as_bytes());
    let stored_hash = hash(&password_hash);
    let mask =
        hash(&if plugin == NATIVE_PASSWORD { [nonce, &stored_hash] } else { [&stored_hash, nonce] }.concat());
    Ok(password_hash.iter().zip(mask).map(|(left, right)| left ^ right).collect())
}
