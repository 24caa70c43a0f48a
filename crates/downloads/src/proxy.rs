//! Answers a phase's requests, on its own loopback.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::process::Stdio;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc;
use std::time::Duration;

use buildmend_sandbox::Loopback;
use rustix::event::{PollFd, PollFlags, poll};
use rustls::server::Acceptor;
use url::{Host, Position, Url};

use crate::git::Request;
use crate::http::Head;
use crate::upstream::without_login;
use crate::{Downloads, Reason, sending};

pub(crate) const PORT: u16 = 31280;
const MOST_CONNECTIONS: usize = 256;
const TLS_HANDSHAKE: u8 = 22;
/// Application data of one byte, which is too short to be decrypted.
const BROKEN_TLS_RECORD: [u8; 6] = [23, 3, 3, 0, 1, 0];

struct Proxy<'d> {
    downloads: &'d Downloads,
    loopback: Loopback,
    /// Where it stands in for servers, to clients that use no proxy.
    ports: Vec<u16>,
}

/// Returns once `ended` is closed, and every connection with it.
pub(crate) fn serve(
    downloads: &Downloads,
    (loopback, ready): (Loopback, mpsc::Sender<()>),
    ended: &io::PipeReader,
) -> io::Result<()> {
    let proxy = Proxy {
        downloads,
        loopback,
        ports: downloads.ports(),
    };
    let mut listeners = vec![proxy.loopback.listen(PORT)?];
    listeners.extend(
        proxy
            .ports
            .iter()
            .filter_map(|port| proxy.loopback.listen(*port).ok()),
    );
    drop(ready);
    let open = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        while let Some(listener) = next_ready(&listeners, ended)? {
            let Ok((stream, _)) = listener.accept() else {
                continue;
            };
            if open.load(Ordering::Relaxed) < MOST_CONNECTIONS {
                open.fetch_add(1, Ordering::Relaxed);
                let (proxy, open) = (&proxy, &open);
                std::thread::Builder::new().spawn_scoped(scope, move || {
                    // Whatever else went wrong, the client has seen it.
                    if proxy
                        .answer(&stream)
                        .is_err_and(|error| error.kind() == sending::WITHDRAWN)
                    {
                        // A reset drops whatever is still waiting to be sent.
                        let _ = stream.set_nodelay(true);
                        let _ =
                            rustix::net::sockopt::set_socket_linger(&stream, Some(Duration::ZERO));
                    }
                    open.fetch_sub(1, Ordering::Relaxed);
                })?;
            }
        }
        Ok(())
    })
}

fn next_ready<'l>(
    listeners: &'l [TcpListener],
    ended: &io::PipeReader,
) -> io::Result<Option<&'l TcpListener>> {
    let mut waiting: Vec<PollFd<'_>> = listeners
        .iter()
        .map(|listener| PollFd::new(listener, PollFlags::IN))
        .collect();
    waiting.push(PollFd::new(ended, PollFlags::IN));
    rustix::io::retry_on_intr(|| poll(&mut waiting, None))?;
    Ok(listeners
        .iter()
        .zip(&waiting)
        .find(|(_, each)| !each.revents().is_empty())
        .map(|(listener, _)| listener))
}

impl Proxy<'_> {
    fn answer(&self, mut stream: &TcpStream) -> io::Result<()> {
        let mut reader = BufReader::new(stream);
        if reader.fill_buf()?.first() == Some(&TLS_HANDSHAKE) {
            return self.answer_over_tls(reader, None);
        }
        let head = Head::read(&mut reader)?;
        if head.method != "CONNECT" {
            let url = address(
                &head,
                &format!("http://{}", head.header("host").unwrap_or_default()),
            )?;
            return match self.own_server(&url) {
                Some(server) => relay(
                    reader,
                    &server,
                    &head.for_a_server(&url[Position::BeforePath..]),
                ),
                None => self.respond(&head, &url, &mut Buffered(&mut reader)),
            };
        }
        let origin = Url::parse(&format!("https://{}", head.target)).map_err(io::Error::other)?;
        let own = self.own_server(&origin);
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        match own {
            Some(server) => relay(reader, &server, ""),
            None if reader.fill_buf()?.first() == Some(&TLS_HANDSHAKE) => {
                self.answer_over_tls(reader, Some(origin))
            }
            // Some clients tunnel plain HTTP too.
            None => {
                let inner = Head::read(&mut reader)?;
                self.respond(
                    &inner,
                    &address(&inner, &format!("http://{}", head.target))?,
                    &mut Buffered(&mut reader),
                )
            }
        }
    }

    fn answer_over_tls(
        &self,
        mut reader: BufReader<&TcpStream>,
        origin: Option<Url>,
    ) -> io::Result<()> {
        let (stream, mut acceptor) = (*reader.get_ref(), Acceptor::default());
        let accepted = loop {
            if acceptor.read_tls(&mut reader)? == 0 {
                return Ok(());
            }
            if let Some(accepted) = acceptor
                .accept()
                .map_err(|(error, _)| io::Error::other(error))?
            {
                break accepted;
            }
        };
        let local = self.loopback.address_of(stream)?;
        let named = accepted
            .client_hello()
            .server_name()
            .map_or(local.ip().to_string(), String::from);
        let origin = origin
            .map_or_else(
                || Url::parse(&format!("https://{named}:{}", local.port())),
                Ok,
            )
            .map_err(io::Error::other)?;
        let config = self
            .downloads
            .authority()?
            .server_for(origin.host_str().unwrap_or_default())?;
        let connection = accepted
            .into_connection(config)
            .map_err(|(error, _)| io::Error::other(error))?;
        let mut tls = BufReader::new(rustls::StreamOwned::new(connection, Buffered(&mut reader)));
        let head = Head::read(&mut tls).inspect_err(|error| {
            if error.get_ref().is_some_and(|inner| inner.is::<rustls::Error>()) {
                let why = "the program that asked trusts only certificates of its own, and not those of SSL_CERT_FILE";
                self.downloads.refuse(&origin, Reason::Failed(why.into()));
            }
        })?;
        let sent = self.respond(
            &head,
            &address(&head, &origin[..Position::BeforePath])?,
            &mut Buffered(&mut tls),
        );
        if sent
            .as_ref()
            .is_err_and(|error| error.kind() == sending::WITHDRAWN)
        {
            // Python's TLS takes even a reset for the end of the file. No client overlooks a broken record.
            let _ = tls.get_mut().sock.write_all(&BROKEN_TLS_RECORD);
        }
        sent?;
        tls.get_mut().conn.send_close_notify();
        tls.get_mut().flush()
    }

    /// A build may start servers of its own, and then asks the proxy for those too.
    fn own_server(&self, url: &Url) -> Option<TcpStream> {
        let port = url
            .port_or_known_default()
            .filter(|port| *port != PORT && !self.ports.contains(port))?;
        let addresses: Vec<IpAddr> = match url.host()? {
            Host::Domain("localhost" | "buildmend") => {
                vec![Ipv4Addr::LOCALHOST.into(), Ipv6Addr::LOCALHOST.into()]
            }
            Host::Domain(_) => return None,
            Host::Ipv4(address) => vec![address.into()],
            Host::Ipv6(address) => vec![address.into()],
        };
        addresses
            .into_iter()
            .find_map(|address| self.loopback.connect((address, port).into()).ok())
    }

    fn respond(&self, head: &Head, url: &Url, client: &mut (impl Read + Write)) -> io::Result<()> {
        let repository = |ending: &str| {
            url.as_str()
                .strip_suffix(ending)
                .and_then(|rest| Url::parse(rest).ok())
        };
        let protocol = head.header("git-protocol");
        let reason = match (
            head.method.as_str(),
            repository("/info/refs?service=git-upload-pack"),
            repository("/git-upload-pack"),
        ) {
            ("GET", Some(url), _) => match self.downloads.repository(&url) {
                Ok(repository) => {
                    let listing = repository
                        .upload_pack(protocol)
                        .arg("--advertise-refs")
                        .output()?
                        .stdout;
                    client
                        .write_all(ok("application/x-git-upload-pack-advertisement").as_bytes())?;
                    return client.write_all(
                        &[b"001e# service=git-upload-pack\n0000", listing.as_slice()].concat(),
                    );
                }
                Err(reason) => self.downloads.refuse(&url, reason),
            },
            // The mirror answers it.
            ("POST", _, Some(url))
                if let Some(repository) = self.downloads.opened_repository(&url) =>
            {
                let body = head.read_body(client)?;
                self.downloads.prepare(&repository, &Request::parse(&body));
                let mut git = repository
                    .upload_pack(protocol)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()?;
                let (input, output) = (git.stdin.take(), git.stdout.take());
                let sent = std::thread::scope(|scope| {
                    scope.spawn(move || input.map(|mut input| input.write_all(&body)));
                    client.write_all(ok("application/x-git-upload-pack-result").as_bytes())?;
                    output.map_or(Ok(0), |mut output| io::copy(&mut output, client))
                });
                return git.wait().and(sent).map(drop);
            }
            ("GET" | "HEAD", ..) => {
                return self.downloads.file(url, |transfer, store| {
                    sending::file(transfer, store, head, client)
                });
            }
            (method, ..) => self.downloads.refuse(url, Reason::NotAGet(method.into())),
        };
        sending::refusal(&reason, client)
    }
}

fn ok(kind: &str) -> String {
    format!("HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\nConnection: close\r\n\r\n")
}

fn address(head: &Head, origin: &str) -> io::Result<Url> {
    let whole = if head.target.starts_with('/') {
        format!("{origin}{}", head.target)
    } else {
        head.target.clone()
    };
    Url::parse(&whole)
        .map(without_login)
        .map_err(io::Error::other)
}

fn relay(mut client: BufReader<&TcpStream>, mut server: &TcpStream, head: &str) -> io::Result<()> {
    server.write_all(head.as_bytes())?;
    let mut back = *client.get_ref();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            io::copy(&mut client, &mut { server }).and_then(|_| server.shutdown(Shutdown::Write))
        });
        let copied = io::copy(&mut { server }, &mut back);
        back.shutdown(Shutdown::Both).and(copied).map(drop)
    })
}

/// A connection of which some bytes have been read ahead.
struct Buffered<'r, S>(&'r mut BufReader<S>);

impl<S: Read> Read for Buffered<'_, S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<S: Write> Write for Buffered<'_, S> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.get_mut().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.get_mut().flush()
    }
}
