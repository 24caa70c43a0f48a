//! Which GPUs a file has code for. nvcc embeds that code as fatbins, whose headers are never compressed.

use std::collections::BTreeSet;

const FATBIN_MAGIC: [u8; 6] = [0x50, 0xed, 0x55, 0xba, 1, 0];
/// `e_machine` of a cubin.
const EM_CUDA: u64 = 190;
/// The first ABI of cubins that keeps the architecture in the second byte of `e_flags`, and not in the first.
const SHIFTED_ABI: u64 = 8;

/// Code for one compute capability, such as 90.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Code {
    Machine(u64),
    Ptx(u64),
}

impl Code {
    pub(super) fn arch(self) -> u64 {
        match self {
            Self::Machine(arch) | Self::Ptx(arch) => arch,
        }
    }

    /// Machine code runs on later GPUs of its generation, and the driver compiles PTX for any later one.
    pub(super) fn runs_on(self, gpu: u64) -> bool {
        match self {
            Self::Machine(arch) => arch <= gpu && arch / 10 == gpu / 10,
            Self::Ptx(arch) => arch <= gpu,
        }
    }
}

/// In an object, an archive, a program, a library, a fatbin or a cubin.
pub(super) fn in_binary(bytes: &[u8]) -> BTreeSet<Code> {
    let mut all = BTreeSet::from_iter(of_a_cubin(bytes));
    for start in memchr::memmem::find_iter(bytes, &FATBIN_MAGIC) {
        all.extend(of_a_fatbin(&bytes[start..]).unwrap_or_default());
    }
    all
}

pub(super) fn in_ptx(text: &str) -> Option<Code> {
    let target = text
        .lines()
        .find_map(|line| line.strip_prefix(".target sm_"))?;
    target
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
        .map(Code::Ptx)
}

fn of_a_cubin(bytes: &[u8]) -> Option<Code> {
    if !bytes.starts_with(b"\x7fELF") || number(bytes, 18, 2)? != EM_CUDA {
        return None;
    }
    let offset = if number(bytes, 8, 1)? >= SHIFTED_ABI {
        49
    } else {
        48
    };
    number(bytes, offset, 1).map(Code::Machine)
}

/// None where the magic number was only chance.
fn of_a_fatbin(bytes: &[u8]) -> Option<Vec<Code>> {
    let mut entries =
        after(bytes, number(bytes, 6, 2)?)?.get(..usize::try_from(number(bytes, 8, 8)?).ok()?)?;
    let mut all = Vec::new();
    while !entries.is_empty() {
        let (kind, header_size, size) = (
            number(entries, 0, 2)?,
            number(entries, 4, 4)?,
            number(entries, 8, 8)?,
        );
        let arch = number(entries, 28, 4)?;
        if header_size < 32 {
            return None;
        }
        all.push(if kind == 1 {
            Code::Ptx(arch)
        } else {
            Code::Machine(arch)
        });
        entries = after(entries, header_size.checked_add(size)?)?;
    }
    Some(all)
}

fn after(bytes: &[u8], count: u64) -> Option<&[u8]> {
    bytes.get(usize::try_from(count).ok()?..)
}

/// Little-endian.
fn number(bytes: &[u8], offset: usize, length: usize) -> Option<u64> {
    let field = bytes.get(offset..offset + length)?;
    Some(
        field
            .iter()
            .rev()
            .fold(0, |number, byte| number << 8 | u64::from(*byte)),
    )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn fatbin(all: &BTreeSet<Code>) -> Vec<u8> {
        let mut entries = Vec::new();
        for code in all {
            let mut entry = [0; 64 + 8];
            entry[0] = if matches!(code, Code::Ptx(_)) { 1 } else { 2 };
            (entry[4], entry[8], entry[28]) = (64, 8, code.arch() as u8);
            entries.extend(entry);
        }
        [
            &FATBIN_MAGIC[..],
            &[16, 0],
            &(entries.len() as u64).to_le_bytes(),
            &entries,
        ]
        .concat()
    }

    #[test]
    fn machine_code_runs_within_its_generation_and_ptx_on_any_later_gpu() {
        assert_eq!(
            [75, 80, 86, 90].map(|gpu| Code::Machine(80).runs_on(gpu)),
            [false, true, true, false]
        );
        assert_eq!(
            [75, 80, 90].map(|gpu| Code::Ptx(80).runs_on(gpu)),
            [false, true, true]
        );
        assert_eq!(
            in_ptx("// made by nvcc\n.version 8.0\n.target sm_90a, debug\n"),
            Some(Code::Ptx(90))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_fatbin_is_found_among_other_bytes_and_a_cut_one_is_not(
            codes in prop::collection::btree_set(prop_oneof![(50..130_u64).prop_map(Code::Ptx), (50..130_u64).prop_map(Code::Machine)], 1..5),
            noise in prop::collection::vec(any::<u8>(), 0..100),
            cut in 1..80_usize,
        ) {
            let whole = fatbin(&codes);
            prop_assert_eq!(in_binary(&[&noise[..], &whole, &FATBIN_MAGIC, &noise].concat()), codes);
            prop_assert!(in_binary(&whole[..whole.len() - cut]).is_empty());
        }
    }
}
