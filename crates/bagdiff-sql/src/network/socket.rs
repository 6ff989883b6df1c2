//! A buffered socket, with or without TLS, whose reads can time out and be cancelled.

use std::io::{self, ErrorKind, Read, Write};
use std::net::ToSocketAddrs;
use std::path::PathBuf;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use rustls::ClientConnection;
use socket2::{Domain, SockAddr, TcpKeepalive, Type};

use super::TlsOptions;
use crate::driver::CancelToken;

const BUFFER_BYTES: usize = 256 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(50);
/// A server ignores a cancel request that overtakes the query, so it is repeated.
const CANCEL_INTERVAL: Duration = Duration::from_millis(500);
/// A server that has not ended a cancelled request after this time is disconnected.
pub(crate) const CANCEL_TIMEOUT: Duration = Duration::from_secs(3);
/// Detects a peer that vanished without closing the connection.
const KEEPALIVE: TcpKeepalive = TcpKeepalive::new().with_time(Duration::from_secs(30));

#[derive(Clone, Debug)]
pub(crate) enum Address {
    Tcp { host: String, port: u16 },
    Unix(PathBuf),
}

impl Address {
    fn connect(&self, timeout: Option<Duration>) -> io::Result<socket2::Socket> {
        let (host, port) = match self {
            Self::Tcp { host, port } => (host.as_str(), *port),
            Self::Unix(path) => {
                let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
                return socket.connect(&SockAddr::unix(path)?).map(|()| socket);
            }
        };
        let addresses: Vec<_> = (host, port).to_socket_addrs()?.collect();
        let mut last_error = io::Error::other("the host has no address");
        for address in &addresses {
            // An address that never answers must leave time for the others.
            let stream = match timeout {
                Some(timeout) => {
                    std::net::TcpStream::connect_timeout(address, timeout / addresses.len() as u32)
                }
                None => std::net::TcpStream::connect(address),
            };
            match stream {
                Ok(stream) => {
                    stream.set_nodelay(true)?;
                    let socket = socket2::Socket::from(stream);
                    return socket.set_tcp_keepalive(&KEEPALIVE).map(|()| socket);
                }
                Err(error) => last_error = error,
            }
        }
        Err(last_error)
    }
}

impl std::fmt::Display for Address {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Tcp { host, port } => write!(formatter, "{host} port {port}"),
            Self::Unix(path) => path.display().fmt(formatter),
        }
    }
}

/// Creates the error for bytes that the protocol does not allow in place of `expected`.
pub(crate) fn make_protocol_error(expected: &str) -> io::Error {
    let message = format!("the server did not send {expected}; check the URL's scheme and port");
    io::Error::new(ErrorKind::InvalidData, message)
}

pub(crate) struct Socket {
    socket: socket2::Socket,
    tls: Option<Box<ClientConnection>>,
    /// The unread bytes are `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
    token: CancelToken,
    /// When connecting began and how long it may take, until [`Socket::finish_connecting`].
    connect_timeout: Option<(Instant, Duration)>,
    /// Asks the server to cancel the current request.
    send_cancel_request: Option<Box<dyn Fn() + Send>>,
    /// When the first and the latest cancel request for `token` were sent.
    cancel_times: Option<(Instant, Instant)>,
}

impl Socket {
    /// Connects. `timeout` applies until [`finish_connecting`](Self::finish_connecting).
    pub fn connect(address: &Address, timeout: Option<Duration>, token: &CancelToken) -> io::Result<Self> {
        let connect_timeout = timeout.map(|timeout| (Instant::now(), timeout));
        // Neither name resolution nor `connect` can be interrupted, so they run on a detached thread.
        let ((sender, receiver), thread_address) = (channel(), address.clone());
        std::thread::Builder::new().spawn(move || drop(sender.send(thread_address.connect(timeout))))?;
        let socket = loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !token.is_cancelled() => check_timeout(connect_timeout)?,
                result => break result.map_err(io::Error::other)?,
            }
        };
        let socket = socket
            .map_err(|error| io::Error::new(error.kind(), format!("cannot connect to {address}: {error}")))?;
        socket.set_read_timeout(Some(POLL_INTERVAL))?;
        Ok(Self {
            socket,
            tls: None,
            buffer: vec![0; BUFFER_BYTES],
            start: 0,
            end: 0,
            token: token.clone(),
            connect_timeout,
            send_cancel_request: None,
            cancel_times: None,
        })
    }

    /// Ends the connection timeout. From now on, a cancellation calls `send_cancel_request` and reading continues,
    /// so that the protocol reaches the end of the request and the connection remains usable.
    pub fn finish_connecting(&mut self, send_cancel_request: impl Fn() + Send + 'static) {
        self.connect_timeout = None;
        self.send_cancel_request = Some(Box::new(send_cancel_request));
    }

    pub fn set_cancel_token(&mut self, token: &CancelToken) {
        (self.token, self.cancel_times) = (token.clone(), None);
    }

    /// Performs the TLS handshake with `host`.
    pub fn start_tls(&mut self, options: &TlsOptions, host: &str) -> io::Result<()> {
        // Bytes that arrived before the handshake must not pass for encrypted ones.
        if self.start != self.end {
            return Err(make_protocol_error("a TLS handshake"));
        }
        let mut tls = options.create_connection(host)?;
        while tls.is_handshaking() {
            self.check_interrupts()?;
            match tls.complete_io(&mut self.socket) {
                Err(error) if !is_retryable(&error) => {
                    return Err(io::Error::new(ErrorKind::InvalidData, format!("TLS failed: {error}")));
                }
                _ => {}
            }
        }
        self.tls = Some(tls.into());
        Ok(())
    }

    /// Returns the server's certificate in DER format, if the connection uses TLS.
    pub fn get_server_certificate(&self) -> Option<&[u8]> {
        Some(self.tls.as_ref()?.peer_certificates()?.first()?)
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(&mut **tls, &mut self.socket);
                stream.write_all(bytes).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(bytes),
        }
        .map_err(describe_disconnect)
    }

    /// Returns the next `len` bytes.
    #[inline(always)]
    pub fn read_bytes(&mut self, len: usize) -> io::Result<&[u8]> {
        if self.end - self.start < len {
            self.fill_buffer(len)?;
        }
        self.start += len;
        Ok(&self.buffer[self.start - len..self.start])
    }

    #[inline(always)]
    pub fn read_array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        self.read_bytes(N).map(|bytes| std::array::from_fn(|index| bytes[index]))
    }

    #[inline(never)]
    fn fill_buffer(&mut self, len: usize) -> io::Result<()> {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        while self.end < len {
            self.check_interrupts()?;
            // The buffer grows with the bytes that arrive, so a wrong `len` allocates nothing.
            if self.end == self.buffer.len() {
                self.buffer.resize(len.min(2 * self.end), 0);
            }
            let free_space = &mut self.buffer[self.end..];
            let result = match &mut self.tls {
                Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(free_space),
                None => self.socket.read(free_space),
            };
            match result {
                Ok(0) => return Err(describe_disconnect(ErrorKind::UnexpectedEof.into())),
                Ok(byte_count) => self.end += byte_count,
                Err(error) if is_retryable(&error) => {}
                Err(error) => return Err(describe_disconnect(error)),
            }
        }
        Ok(())
    }

    fn check_interrupts(&mut self) -> io::Result<()> {
        check_timeout(self.connect_timeout)?;
        if !self.token.is_cancelled() {
            return Ok(());
        }
        let first_time = self.cancel_times.map_or_else(Instant::now, |(first_time, _)| first_time);
        let Some(send) = self.send_cancel_request.as_ref().filter(|_| first_time.elapsed() < CANCEL_TIMEOUT)
        else {
            return Err(io::Error::other("the server did not end a cancelled request"));
        };
        if self.cancel_times.is_none_or(|(_, latest_time)| latest_time.elapsed() > CANCEL_INTERVAL) {
            send();
            self.cancel_times = Some((first_time, Instant::now()));
        }
        Ok(())
    }
}

fn is_retryable(error: &io::Error) -> bool {
    // On Unix, `TimedOut` is a failed keepalive. On Windows, it is the read timeout.
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
        || cfg!(windows) && error.kind() == ErrorKind::TimedOut
}

fn check_timeout(timeout: Option<(Instant, Duration)>) -> io::Result<()> {
    match timeout {
        Some((start, timeout)) if start.elapsed() > timeout => Err(io::Error::new(
            ErrorKind::TimedOut,
            format!(
                "the server did not answer within {timeout:?}; set connect_timeout in the URL to wait longer"
            ),
        )),
        _ => Ok(()),
    }
}

fn describe_disconnect(error: io::Error) -> io::Error {
    match error.kind() {
        ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset | ErrorKind::BrokenPipe => {
            io::Error::new(ErrorKind::ConnectionReset, "the connection to the server was lost")
        }
        _ => error,
    }
}
