//! The log of the running round, as a file that others can follow. It is locked for as long as its build lives.

use std::fs::File;
use std::io::{self, Write};

use buildmend_model::text::sanitize;
use camino::Utf8PathBuf;

pub struct LiveLog {
    path: Utf8PathBuf,
    file: File,
    /// Whether it outlives its build, as all that there is of a round that was cut off.
    pub(crate) is_kept: bool,
    size: usize,
    limit: usize,
    /// Under `-v`, the start of a line that has not ended yet.
    partial_line: Vec<u8>,
}

impl LiveLog {
    /// Output past `limit` bytes in one round shows only in the finished log.
    pub fn create(path: Utf8PathBuf, limit: usize) -> io::Result<Self> {
        fs_err::create_dir_all(path.parent().unwrap_or(&path))?;
        let file = fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(&path)?
            .into_parts()
            .0;
        file.lock()?;
        Ok(Self {
            path,
            file,
            is_kept: false,
            size: 0,
            limit,
            partial_line: Vec::new(),
        })
    }

    pub(crate) fn clear(&mut self) -> io::Result<()> {
        self.size = 0;
        self.file.set_len(0)
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        if tracing::enabled!(tracing::Level::INFO) {
            self.stream(bytes);
        }
        self.size = self.size.saturating_add(bytes.len());
        if self.size <= self.limit {
            // A build goes on though nobody can watch.
            let _ = self.file.write_all(bytes);
        }
    }

    fn stream(&mut self, bytes: &[u8]) {
        const LONGEST_LINE: usize = 4096;
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial_line.extend(piece);
            if piece.ends_with(b"\n") || self.partial_line.len() > LONGEST_LINE {
                let line = sanitize(&String::from_utf8_lossy(&std::mem::take(
                    &mut self.partial_line,
                )));
                tracing::info!("| {}", line.trim_end());
            }
        }
    }
}

impl Drop for LiveLog {
    fn drop(&mut self) {
        if !self.is_kept {
            // `gc` removes whatever is left.
            let _ = std::fs::remove_file(&self.path);
        }
    }
}
