//! What holds for every log: wrapping changes no cause, and no input panics.

use buildmend_explain::{Category, Explainer, Explanation, mask_secrets};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const LOGS: &[&str] = &[
    include_str!("logs/cargo-keep-going.log"),
    include_str!("logs/cargo-test.log"),
    include_str!("logs/make-missing-header.log"),
    include_str!("logs/pytest.log"),
    include_str!("logs/unknown-tool.log"),
];

/// What comes before and after each line.
const WRAPPERS: &[(&str, &str)] = &[
    ("2026-03-04T05:06:07.1234567Z ", ""),
    ("[2026-03-04T05:06:07.123Z] ", ""),
    ("2026-03-04T05:06:07.123456Z 01O ", ""),
    ("build\tRun it\t2026-03-04T05:06:07.1234567Z ", ""),
    ("05:06:07  ", ""),
    ("#12 34.56 ", ""),
    ("builder-1  | ", ""),
    ("[INFO] [stderr] ", ""),
    ("tuner-1.2> ", ""),
    ("> ", ""),
    ("      ", ""),
    (" │ │ ", ""),
    ("\x1b[1;31m", "\x1b[0m"),
    ("\x1b[0K", "\r"),
];

fn config(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(7),
        failure_persistence: None,
        ..Config::default()
    }
}

fn explain(log: impl AsRef<[u8]>) -> Explanation {
    Explainer::new()
        .explain(log.as_ref())
        .expect("reading memory cannot fail")
}

fn essentials(explanation: Explanation) -> Vec<(u64, Category, Option<String>, String, String)> {
    explanation
        .causes
        .into_iter()
        .map(|cause| {
            (
                cause.line,
                cause.category,
                cause.owner,
                cause.text,
                cause.signature,
            )
        })
        .collect()
}

/// Pieces of real logs, wrappers and stray bytes, so that the deep paths are reached.
fn scrambled_log() -> impl Strategy<Value = Vec<u8>> {
    let passage = (
        prop::sample::select(LOGS),
        any::<prop::sample::Index>(),
        0..600_usize,
    )
        .prop_map(|(log, start, length)| {
            log.bytes()
                .skip(start.index(log.len()))
                .take(length)
                .collect::<Vec<u8>>()
        });
    let wrapper = prop::sample::select(WRAPPERS).prop_map(|(before, _)| before.as_bytes().to_vec());
    let oddity = "[1-9\r\n\x1b\\[\\]é✖ ]{1,12}|1é2é3é4é5é6é7é8é9é{80}".prop_map(String::into_bytes);
    let piece = prop_oneof![3 => passage, 1 => wrapper, 2 => oddity, 1 => prop::collection::vec(any::<u8>(), 0..20)];
    prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn wrapping_changes_no_cause(
        log in prop::sample::select(LOGS),
        wrappers in prop::collection::vec(prop::sample::select(WRAPPERS), 1..4),
        in_utf16: bool,
        space in prop::sample::select(&[" ", "\u{a0}"]),
    ) {
        let wrap = |line: &str| wrappers.iter().fold(line.to_owned(), |line, (before, after)| format!("{before}{line}{after}"));
        let wrapped: String = log.lines().map(|line| wrap(line).replace(' ', space) + "\n").collect();
        let bytes = if in_utf16 {
            "\u{feff}".encode_utf16().chain(wrapped.encode_utf16()).flat_map(u16::to_le_bytes).collect()
        } else {
            wrapped.into_bytes()
        };
        let expected = essentials(explain(log));
        prop_assert!(!expected.is_empty());
        prop_assert_eq!(essentials(explain(bytes)), expected);
    }
}

proptest! {
    #![proptest_config(config(400))]

    #[test]
    fn any_input_gets_a_sound_answer(mut log in scrambled_log(), flattened: bool) {
        log.retain(|&byte| !flattened || byte != b'\n');
        let explanation = Explainer::new().explain_failure(&log[..]).unwrap();
        let lines = log.iter().filter(|&&byte| byte == b'\n').count() as u64 + 1;
        for cause in explanation.causes {
            prop_assert!((1..=lines).contains(&cause.line));
            prop_assert!(!cause.text.chars().any(|c| c.is_control() && c != '\t'), "{:?}", cause.text);
        }
    }

}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn any_rules_file_is_taken_or_refused_with_a_reason(pattern in r"[a-z(){}\[\]?<>|*+\\^$ é]{0,12}") {
        let rules = format!("[[rule]]\nid = 'mine'\ncategory = 'other'\npattern = '{pattern}'\nmatches = ['some text']");
        match Explainer::new().with_rules(&rules) {
            Ok(explainer) => prop_assert_eq!(&explainer.explain(&b"some text"[..]).unwrap().causes[0].rule, &Some("mine".into())),
            Err(error) => prop_assert!(error.to_string().starts_with("rule `mine`: "), "{error}"),
        }
    }

    #[test]
    fn a_password_in_a_url_never_shows(before in "\\PC{0,20}", password in "zq[a-zA-Z0-9%!@]{6,20}") {
        let masked = mask_secrets(&format!("{before} https://ann:{password}@git.example/x"));
        prop_assert!(!masked.contains(&password), "{masked}");
    }
}

#[test]
fn a_flattened_log_gives_the_same_first_cause() {
    for log in &LOGS[..3] {
        let first = |log: &str| {
            explain(log)
                .causes
                .into_iter()
                .next()
                .map(|cause| (cause.category, cause.subject, cause.text))
        };
        let with = |shape: &dyn Fn(usize, &str) -> String| {
            log.lines()
                .enumerate()
                .map(|(at, line)| shape(at + 1, line))
                .collect::<String>()
        };
        for flattened in [
            with(&|_, line| format!("[INFO] [stderr] {line} ")),
            with(&|_, line| format!("2026-03-04T05:06:07.1234567Z {line} ")),
            with(&|number, line| format!("{number}{line}")),
            with(&|_, line| format!("{line}\\n")),
            with(&|_, line| format!("{line} ")),
        ] {
            assert_eq!(first(&flattened), first(log), "{flattened}");
        }
    }
}
