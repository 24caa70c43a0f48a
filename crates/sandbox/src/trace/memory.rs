//! Reads a call's arguments from the memory of the process that made it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fs::File;
use std::os::unix::fs::FileExt;

/// No machine has smaller pages, so a piece is readable whole or not at all.
const PIECE: u64 = 4096;
/// More than the kernel takes for one program's arguments.
const MOST_BYTES: usize = 8 << 20;

pub(crate) struct Memory {
    file: File,
    /// Arguments lie close together, and each read is a system call.
    pieces: HashMap<u64, Vec<u8>>,
    /// Bytes that may still be read. Many arguments could all point at one long text.
    allowance: usize,
}

impl Memory {
    pub(crate) fn of(process: u32) -> Option<Self> {
        let file = File::open(format!("/proc/{process}/mem")).ok()?;
        Some(Self {
            file,
            pieces: HashMap::new(),
            allowance: MOST_BYTES,
        })
    }

    /// A C string.
    pub(crate) fn text(&mut self, mut address: u64) -> Option<String> {
        let mut bytes = Vec::new();
        loop {
            let piece = self.rest_of_piece(address)?;
            let (end, length) = (memchr::memchr(0, piece), piece.len());
            bytes.extend(&piece[..end.unwrap_or(length)]);
            self.allowance = self
                .allowance
                .checked_sub(end.unwrap_or(length) + size_of::<u64>())?;
            if end.is_some() {
                return Some(String::from_utf8_lossy(&bytes).into_owned());
            }
            address = address.checked_add(length as u64)?;
        }
    }

    /// An array of C strings that ends in a null pointer.
    pub(crate) fn texts(&mut self, mut address: u64) -> Option<Vec<String>> {
        let mut texts = Vec::new();
        loop {
            match u64::from_ne_bytes(*self.rest_of_piece(address)?.first_chunk()?) {
                0 => return Some(texts),
                pointer => texts.push(self.text(pointer)?),
            }
            address = address.checked_add(size_of::<u64>() as u64)?;
        }
    }

    fn rest_of_piece(&mut self, address: u64) -> Option<&[u8]> {
        let start = address / PIECE * PIECE;
        let piece = match self.pieces.entry(start) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let mut bytes = vec![0; PIECE as usize];
                self.file.read_exact_at(&mut bytes, start).ok()?;
                place.insert(bytes)
            }
        };
        piece.get((address - start) as usize..)
    }
}
