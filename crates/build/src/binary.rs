//! What a compiled file is, and which machine it is for, by its first bytes.

use std::io::Read;

use buildmend_model::Target;
use camino::Utf8Path;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Object,
    ProgramOrLibrary,
}

/// The number of each machine in ELF's header, and in COFF's.
const OF_ELF: [(u16, Target); 3] = [
    (183, Target::Aarch64),
    (62, Target::X86_64),
    (3, Target::I686),
];
const OF_COFF: [(u16, Target); 2] = [(0x8664, Target::Windows64), (0x014c, Target::Windows32)];

/// None for a link, and for a file that no compiler made.
pub(crate) fn kind_of(file: &Utf8Path) -> Option<Kind> {
    read(file).map(|(kind, _)| kind)
}

/// None for an archive too.
pub(crate) fn machine_of(file: &Utf8Path) -> Option<Target> {
    read(file)?.1
}

fn read(file: &Utf8Path) -> Option<(Kind, Option<Target>)> {
    if !file.symlink_metadata().ok()?.is_file() {
        return None;
    }
    let mut start = Vec::new();
    std::fs::File::open(file)
        .ok()?
        .take(1024)
        .read_to_end(&mut start)
        .ok()?;
    let number_at = |place: usize| {
        Some(u16::from_le_bytes(
            start.get(place..place + 2)?.try_into().ok()?,
        ))
    };
    let among = |known: &[(u16, Target)], place: usize| {
        let number = number_at(place)?;
        known
            .iter()
            .find(|(own, _)| *own == number)
            .map(|(_, target)| *target)
    };
    if start.starts_with(b"\x7fELF") {
        // In either order of bytes.
        let is_linked = matches!(number_at(16)?, 2 | 3 | 0x200 | 0x300);
        let kind = if is_linked {
            Kind::ProgramOrLibrary
        } else {
            Kind::Object
        };
        return Some((kind, among(&OF_ELF, 18)));
    }
    if start.starts_with(b"MZ") {
        let header = usize::from(number_at(0x3c)?);
        let is_a_program = start.get(header..header + 4)? == b"PE\0\0";
        return is_a_program.then(|| (Kind::ProgramOrLibrary, among(&OF_COFF, header + 4)));
    }
    match file.extension() {
        Some("a") if start.starts_with(b"!<") => Some((Kind::ProgramOrLibrary, None)),
        Some("o" | "obj") => Some((Kind::Object, Some(among(&OF_COFF, 0)?))),
        _ => None,
    }
}
