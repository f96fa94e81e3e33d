//! Serves `/metrics` from one thread that never blocks on a client, with every resource bounded.

use flate2::{Compression, write::GzEncoder};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use std::{
    collections::VecDeque,
    io::{self, ErrorKind, Read, Write},
    net::{Shutdown, TcpListener, TcpStream},
    os::fd::AsFd,
    sync::{Arc, OnceLock},
    thread,
    time::{Duration, Instant},
};

const MOST_CLIENTS: usize = 128;
const LARGEST_REQUEST: usize = 8192;
/// Prometheus gives up after this long by default.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Readers that stall hold on to pages of different ages; beyond this they are dropped, oldest first.
const MOST_PAGES: usize = 6;
/// A client that cannot be accepted stays in the queue, so `poll` would return at once, again and again.
const PAUSE_AFTER_ERROR: Duration = Duration::from_millis(100);

enum Phase {
    Reading(Vec<u8>),
    Writing {
        head: String,
        body: Arc<[u8]>,
        sent: usize,
    },
    /// Closing with input unread would reset the connection, and the client could lose the answer.
    Draining,
}

struct Client {
    stream: TcpStream,
    deadline: Instant,
    phase: Phase,
}

/// One state of `/metrics`.
#[derive(Debug)]
pub struct Page {
    pub text: Arc<[u8]>,
    /// Made for the first client that asks.
    gzipped: OnceLock<Arc<[u8]>>,
}

impl Page {
    pub fn new(text: String) -> Self {
        Self { text: text.into_bytes().into(), gzipped: OnceLock::new() }
    }

    fn gzipped(&self) -> Arc<[u8]> {
        let pack = || {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(&self.text).and_then(|()| encoder.finish()).expect("a Vec takes any write").into()
        };
        self.gzipped.get_or_init(pack).clone()
    }
}

/// Each of `headers` ends with its line break.
fn answer(status: &str, headers: &str, body: Arc<[u8]>, with_body: bool) -> Phase {
    let head = format!(
        "HTTP/1.1 {status}\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: {}\r\n{headers}Allow: GET, HEAD\r\nConnection: close\r\n\r\n",
        body.len()
    );
    Phase::Writing { head, body: if with_body { body } else { Arc::default() }, sent: 0 }
}

/// As in `Accept-Encoding: br, gzip;q=0.5`. A weight of 0 refuses it.
fn accepts_gzip(headers: &[httparse::Header]) -> bool {
    let is_gzip = |item: &str| {
        let (coding, weight) = item.split_once(";q=").unwrap_or((item, "1"));
        coding == "gzip" && weight.parse::<f32>().is_ok_and(|weight| weight > 0.0)
    };
    let lists = headers.iter().filter(|header| header.name.eq_ignore_ascii_case("accept-encoding"));
    lists
        .map(|header| String::from_utf8_lossy(header.value).to_lowercase().replace([' ', '\t'], ""))
        .any(|list| list.split(',').any(is_gzip))
}

fn answer_with_page(page: &Page, headers: &[httparse::Header], with_body: bool) -> Phase {
    if accepts_gzip(headers) {
        answer("200 OK", "Vary: Accept-Encoding\r\nContent-Encoding: gzip\r\n", page.gzipped(), with_body)
    } else {
        answer("200 OK", "Vary: Accept-Encoding\r\n", page.text.clone(), with_body)
    }
}

/// `None` while the request is incomplete.
fn respond(request: &[u8], page: &dyn Fn() -> Arc<Page>) -> Option<Phase> {
    let mut headers = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut headers);
    let refuse = |status: &str| Some(answer(status, "", format!("{status}\n").into_bytes().into(), true));
    match parsed.parse(request) {
        Ok(httparse::Status::Partial) if request.len() < LARGEST_REQUEST => None,
        Ok(httparse::Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            refuse("431 Request Header Fields Too Large")
        }
        Err(_) => refuse("400 Bad Request"),
        Ok(_) => match (parsed.method?, parsed.path?.split('?').next()?) {
            (method @ ("GET" | "HEAD"), "/metrics") => Some(answer_with_page(&page(), parsed.headers, method == "GET")),
            (method @ ("GET" | "HEAD"), "/") => {
                Some(answer("200 OK", "", "pmctop: see /metrics\n".as_bytes().into(), method == "GET"))
            }
            ("GET" | "HEAD", _) => refuse("404 Not Found"),
            _ => refuse("405 Method Not Allowed"),
        },
    }
}

impl Client {
    /// One step, so that no client can keep the others waiting. Returns whether there is more to do.
    fn advance(&mut self, page: &dyn Fn() -> Arc<Page>) -> io::Result<bool> {
        let mut bytes = [0; LARGEST_REQUEST];
        match &mut self.phase {
            Phase::Reading(request) => {
                let length = self.stream.read(&mut bytes[..LARGEST_REQUEST - request.len()])?;
                request.extend(&bytes[..length]);
                if let Some(phase) = respond(request, page) {
                    self.phase = phase;
                }
                Ok(length > 0)
            }
            Phase::Writing { head, body, sent } => {
                let rest = [head.as_bytes().get(*sent..).unwrap_or_default(), &body[sent.saturating_sub(head.len())..]];
                *sent += self.stream.write_vectored(&rest.map(io::IoSlice::new))?;
                if *sent == head.len() + body.len() {
                    self.stream.shutdown(Shutdown::Write)?;
                    self.phase = Phase::Draining;
                }
                Ok(true)
            }
            Phase::Draining => Ok(self.stream.read(&mut bytes)? > 0),
        }
    }
}

/// Drops the clients that are still being sent a page older than the newest few.
fn drop_stalled_readers(clients: &mut VecDeque<Client>) {
    let page = |client: &Client| {
        if let Phase::Writing { body, .. } = &client.phase {
            Some(body.as_ptr()).filter(|_| body.len() > LARGEST_REQUEST)
        } else {
            None
        }
    };
    let mut newest = Vec::new();
    for held in clients.iter().rev().filter_map(page) {
        if newest.len() < MOST_PAGES && !newest.contains(&held) {
            newest.push(held);
        }
    }
    clients.retain(|client| page(client).is_none_or(|held| newest.contains(&held)));
}

pub fn serve(listener: &TcpListener, page: &dyn Fn() -> Arc<Page>) -> io::Result<()> {
    listener.set_nonblocking(true)?;
    let mut clients = VecDeque::<Client>::new();
    loop {
        let interest = |client: &Client| {
            if matches!(client.phase, Phase::Writing { .. }) { PollFlags::POLLOUT } else { PollFlags::POLLIN }
        };
        let mut fds: Vec<_> =
            clients.iter().map(|client| PollFd::new(client.stream.as_fd(), interest(client))).collect();
        fds.push(PollFd::new(listener.as_fd(), PollFlags::POLLIN));
        let timeout = clients
            .front()
            .map(|oldest| oldest.deadline.saturating_duration_since(Instant::now()).as_millis() as u16 + 1);
        if poll(&mut fds, PollTimeout::from(timeout)).is_err() {
            thread::sleep(PAUSE_AFTER_ERROR);
        }
        let has_caller = fds.last().and_then(|fd| fd.any()) == Some(true);
        let mut ready = fds.iter().map(|fd| fd.any() == Some(true)).collect::<Vec<_>>().into_iter();
        clients.retain_mut(|client| {
            let goes_on = ready.next() != Some(true)
                || client.advance(page).unwrap_or_else(|error| error.kind() == ErrorKind::WouldBlock);
            goes_on && Instant::now() < client.deadline
        });
        drop_stalled_readers(&mut clients);
        // Without a free descriptor, `accept` fails even if nobody is waiting.
        if !has_caller {
            continue;
        }
        match listener.accept() {
            Ok((stream, _)) if stream.set_nonblocking(true).is_ok() => {
                // A real scrape is over in moments, so the oldest client is the one that is stalling.
                if clients.len() == MOST_CLIENTS {
                    clients.pop_front();
                }
                clients.push_back(Client {
                    stream,
                    deadline: Instant::now() + CLIENT_TIMEOUT,
                    phase: Phase::Reading(Vec::new()),
                });
            }
            Err(error) if error.raw_os_error() == Some(libc::EMFILE) && !clients.is_empty() => {
                drop(clients.pop_front())
            }
            Err(error) if error.kind() != ErrorKind::WouldBlock => thread::sleep(PAUSE_AFTER_ERROR),
            _ => {}
        }
    }
}
