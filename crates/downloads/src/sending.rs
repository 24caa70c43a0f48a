//! Sends a file to a client. A slow one is sent as it arrives, so that the client does not time out.
//!
//! The last byte waits until the file is whole and checked. Otherwise the connection is reset without it.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use camino::Utf8Path;
use sha2::{Digest, Sha256};

use crate::Reason;
use crate::http::Head;
use crate::transfer::{Body, Progress, Transfer};

/// The kind of error after which the connection must be reset: some clients take a plain close for the end of the file.
pub(crate) const WITHDRAWN: ErrorKind = ErrorKind::ConnectionAborted;
const PIECE: usize = 1 << 16;

/// `store` is the folder of whole files.
pub(crate) fn file(
    transfer: &Transfer,
    store: &Utf8Path,
    request: &Head,
    client: &mut impl Write,
) -> io::Result<()> {
    transfer.give_a_head_start();
    // With neither a length nor chunks, a client could not tell a part from the whole.
    let can_be_streamed = |body: &Body| {
        body.length
            .map_or(request.takes_chunks, |length| length > 0)
    };
    match transfer.wait_for(can_be_streamed) {
        Progress::Ended(Err(reason)) => refusal(&reason, client),
        Progress::Ended(Ok(stored)) => {
            let mut file = File::open(store.join(&stored.sha256))?;
            send_head(
                Some(file.metadata()?.len()),
                stored.encoding.as_deref(),
                client,
            )?;
            if request.method != "HEAD" {
                io::copy(&mut file, client)?;
            }
            client.flush()
        }
        Progress::Running(body) => {
            send_head(body.length, body.encoding.as_deref(), client)?;
            if request.method == "HEAD" {
                return Ok(());
            }
            stream(transfer, store, &body, client).map_err(|error| io::Error::new(WITHDRAWN, error))
        }
    }
}

/// What is refused gets no answer at all, since many scripts would save an error page as their file.
pub(crate) fn refusal(reason: &Reason, client: &mut impl Write) -> io::Result<()> {
    match reason {
        Reason::Status(status @ 400..) => {
            write!(
                client,
                "HTTP/1.1 {status} Error\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
            )
        }
        _ => Ok(()),
    }
}

fn send_head(
    length: Option<u64>,
    encoding: Option<&str>,
    client: &mut impl Write,
) -> io::Result<()> {
    let mut head = String::from(
        "HTTP/1.1 200 OK\r\nContent-Type: application/octet-stream\r\nConnection: close\r\n",
    );
    match length {
        Some(length) => head += &format!("Content-Length: {length}\r\n"),
        None => head += "Transfer-Encoding: chunked\r\n",
    }
    if let Some(encoding) = encoding {
        head += &format!("Content-Encoding: {encoding}\r\n");
    }
    head += "\r\n";
    client.write_all(head.as_bytes())?;
    client.flush()
}

/// If a try is cut, this goes on at the same place in the next. The hash shows whether the parts fit.
fn stream(
    transfer: &Transfer,
    store: &Utf8Path,
    first: &Body,
    client: &mut impl Write,
) -> io::Result<()> {
    let sendable = |body: &Body| {
        body.received
            .min(first.length.unwrap_or(u64::MAX))
            .saturating_sub(1)
    };
    let is_chunked = first.length.is_none();
    let (mut sent, mut hasher, mut buffer) = (0, Sha256::new(), vec![0; PIECE]);
    let stored = loop {
        match transfer.wait_for(|body| sendable(body) > sent) {
            Progress::Running(body) => {
                let piece = &mut buffer[..(sendable(&body) - sent).min(PIECE as u64) as usize];
                body.file.read_exact_at(piece, sent)?;
                send_piece(piece, is_chunked, client)?;
                hasher.update(&*piece);
                sent += piece.len() as u64;
            }
            Progress::Ended(outcome) => {
                break outcome.map_err(|_| io::Error::other("the download failed"))?;
            }
        }
    };

    let mut file = File::open(store.join(&stored.sha256))?;
    let length = file.metadata()?.len();
    for_each_piece(&mut file, sent, |piece| {
        hasher.update(piece);
        Ok(())
    })?;
    let is_as_announced =
        first.length.is_none_or(|own| own == length) && first.encoding == stored.encoding;
    if !is_as_announced || hex::encode(hasher.finalize()) != stored.sha256 {
        return Err(io::Error::other("the file changed between two tries"));
    }
    for_each_piece(&mut file, sent, |piece| {
        send_piece(piece, is_chunked, client)
    })?;
    if is_chunked {
        client.write_all(b"0\r\n\r\n")?;
    }
    client.flush()
}

fn for_each_piece(
    file: &mut File,
    from: u64,
    mut take: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    file.seek(SeekFrom::Start(from))?;
    let mut buffer = vec![0; PIECE];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(()),
            count => take(&buffer[..count])?,
        }
    }
}

fn send_piece(piece: &[u8], is_chunked: bool, client: &mut impl Write) -> io::Result<()> {
    if is_chunked {
        client
            .write_all(&[format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat())?;
    } else {
        client.write_all(piece)?;
    }
    client.flush()
}
