//! What a build file hard-codes and today's tools refuse: GPUs that nvcc has dropped, and a C++ standard.

use camino::Utf8Path;
use regex::{Captures, Regex};

use crate::{Draft, code};

const DROPPED: [u32; 14] = [20, 21, 30, 32, 35, 37, 50, 52, 53, 60, 61, 62, 70, 72];
const OF_NVCC: &str = r"\b(compute|sm)_(\d+)\b";
/// An entry of a list that has a line to itself.
const GENCODE_LINE: &str =
    r#"^[\s"']*-gencode[\s"',=]+arch=compute_(\d+),code=[\w,\[\]]+["']?\s*[,\\]\s*$"#;
const NAMES_A_LIST: &str = r"(?i)CUDA_?ARCH|ARCH_LIST";
/// `3.7+PTX;5.0`, or `35-real 50`.
const LIST: &str =
    r"\b\d+\.?\d(?:\+PTX|-real|-virtual)?\b(?:[; ]\d+\.?\d(?:\+PTX|-real|-virtual)?\b)*";
const STANDARD: &str = r"(-std[= ](?:c|gnu)\+\+|(?:CXX|CUDA)_STANDARD[ =])(\d\w)\b";

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("a valid pattern")
}

/// Each GPU before `oldest` gives way to that one.
pub fn raise_architectures(draft: &mut Draft<'_>, file: &Utf8Path, oldest: u32) {
    let [of_nvcc, gencode_line, names_a_list, list] =
        [OF_NVCC, GENCODE_LINE, NAMES_A_LIST, LIST].map(pattern);
    let is_dropped = |number: &str| {
        number
            .parse()
            .is_ok_and(|arch| arch < oldest && DROPPED.contains(&arch))
    };
    let text = draft.text_of(file).unwrap_or_default();
    let entries = text.lines().filter_map(|line| gencode_line.captures(line));
    let has_another = entries.into_iter().any(|entry| !is_dropped(&entry[1]));
    let raise_one = |found: &Captures<'_>| match is_dropped(&found[2]) {
        true => format!("{}_{oldest}", &found[1]),
        false => found[0].to_owned(),
    };
    let raise_all = |found: &Captures<'_>| raised_list(&found[0], oldest, is_dropped);
    let reason =
        format!("Build for sm_{oldest} in place of the older GPUs, which nvcc has dropped.");
    change_lines(draft, file, &reason, |line| {
        if has_another
            && gencode_line
                .captures(line)
                .is_some_and(|entry| is_dropped(&entry[1]))
        {
            return String::new();
        }
        let line = of_nvcc.replace_all(line, raise_one);
        if names_a_list.is_match(&line) && !line.contains("VERSION") {
            return list.replace_all(&line, raise_all).into_owned();
        }
        line.into_owned()
    });
}

fn raised_list(list: &str, oldest: u32, is_dropped: impl Fn(&str) -> bool) -> String {
    let mut entries: Vec<String> = Vec::new();
    for entry in list.split([';', ' ']) {
        let (number, ending) = entry.split_at(entry.find(['+', '-']).unwrap_or(entry.len()));
        let number = match (is_dropped(&number.replace('.', "")), number.contains('.')) {
            (false, _) => number.into(),
            (true, false) => oldest.to_string(),
            (true, true) => format!("{}.{}", oldest / 10, oldest % 10),
        };
        // `7.5+PTX` holds `7.5`.
        let is_covered = |known: &String| {
            *known == format!("{number}{ending}") || *known == format!("{number}+PTX")
        };
        if !entries.iter().any(is_covered) {
            entries.push(format!("{number}{ending}"));
        }
    }
    entries.join(if list.contains(';') { ";" } else { " " })
}

/// Each C++ standard before `oldest` gives way to that one.
pub fn raise_standard(draft: &mut Draft<'_>, file: &Utf8Path, oldest: u32) {
    let standard = pattern(STANDARD);
    let raise = |found: &Captures<'_>| {
        let year = match &found[2] {
            "98" | "0x" => 0,
            "1y" => 14,
            "1z" => 17,
            other => other.parse().unwrap_or(oldest),
        };
        if year < oldest {
            format!("{}{oldest}", &found[1])
        } else {
            found[0].to_owned()
        }
    };
    let reason = format!("Compile as C++{oldest}, which the headers that it includes now need.");
    change_lines(draft, file, &reason, |line| {
        standard.replace_all(line, raise).into_owned()
    });
}

fn change_lines(
    draft: &mut Draft<'_>,
    file: &Utf8Path,
    reason: &str,
    change: impl Fn(&str) -> String,
) {
    let text = draft.text_of(file).unwrap_or_default();
    for (start, line) in code::lines(&text) {
        let changed = change(line);
        if changed != line && !line.trim_start().starts_with('#') {
            draft.replace(file, start..start + line.len(), changed, reason);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draft::tests::after;

    #[test]
    fn dropped_gpus_give_way_in_each_way_to_name_them() {
        for (before, expected) in [
            (
                "NVCCFLAGS = -arch=sm_35 -O3\n",
                "NVCCFLAGS = -arch=sm_75 -O3\n",
            ),
            (
                "env['TORCH_CUDA_ARCH_LIST'] = '3.7+PTX;5.0;7.5;8.0'\n",
                "env['TORCH_CUDA_ARCH_LIST'] = '7.5+PTX;8.0'\n",
            ),
            (
                "set(CMAKE_CUDA_ARCHITECTURES 52 61 86)\n",
                "set(CMAKE_CUDA_ARCHITECTURES 75 86)\n",
            ),
            (
                "  '-gencode=arch=compute_60,code=sm_60',\n  '-gencode', 'arch=compute_80,code=sm_80',\n",
                "  '-gencode', 'arch=compute_80,code=sm_80',\n",
            ),
            (
                "  -gencode arch=compute_60,code=sm_60 \\\n",
                "  -gencode arch=compute_75,code=sm_75 \\\n",
            ),
            (
                "version = '3.7'\n# -arch=sm_35\nA = sm_100\n",
                "version = '3.7'\n# -arch=sm_35\nA = sm_100\n",
            ),
        ] {
            let result = after("setup.py", before.as_bytes(), |draft, file| {
                raise_architectures(draft, file, 75)
            });
            assert_eq!(String::from_utf8(result).unwrap(), expected);
        }
    }

    #[test]
    fn only_an_earlier_standard_is_raised() {
        let before =
            b"a = ['-std=c++14', '-std=c99']\nset(CMAKE_CXX_STANDARD 11)\nb = -std=gnu++23\n";
        let expected =
            b"a = ['-std=c++20', '-std=c99']\nset(CMAKE_CXX_STANDARD 20)\nb = -std=gnu++23\n";
        assert_eq!(
            after("a", before, |draft, file| raise_standard(draft, file, 20)),
            expected
        );
    }
}
