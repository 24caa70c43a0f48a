//! Hides tokens and passwords.

use std::sync::OnceLock;

use regex::bytes::Regex;

use crate::regexes;

const MASK: &[u8] = b"***";

/// Each has a group that holds the secret, and lower-case words, one of which a text must hold to be tried.
const SHAPES: [(&str, &[&str]); 6] = [
    (r"://(?:[^\s/:@]*:([^\s/]+)|([^\s/:@]{16,}))@", &["://"]),
    (
        r#"(?i)(?:\bbearer|authorization["']?[:=] *["']?(?:basic|token|bearer)?) +([\w.~+/=-]{8,})"#,
        &["bearer ", "authorization"],
    ),
    (
        concat!(
            r#"(?i)(?:(?:[a-z_-]token|passw(?:or)?d|passphrase|secret|(?:api|access|private|secret|account)[_-]?key|credentials?)["']?(?: ?= ?|: )"#,
            r#"|\btoken(?:=|["']: ?)|[?&](?:sig|signature|key|x-amz-signature)=|--(?:password|token|api-key) |(?: -u| --user) [\w.@-]+:)"#,
            r#"(?:"([^"]+)"|'([^']+)'|([^\s"'&,;:=)][^\s"'&]{2,}))"#,
        ),
        &[
            "token",
            "passw",
            "passphrase",
            "secret",
            "key",
            "credential",
            "sig",
            " -u ",
            " --user ",
        ],
    ),
    (
        concat!(
            r"(?:\b(?:[A-Z0-9_]+_PWD|SSHPASS)(?:=|: )|\b[A-Z0-9_]+_PASS=|\bsshpass +-p ?)",
            r#"(?:"([^"]+)"|'([^']+)'|([^\s"'/$][^\s"']{2,}))"#,
        ),
        &["_pwd", "_pass=", "sshpass"],
    ),
    (
        r"\b((?:gh[pousr]_|github_pat_|glpat-|glrt-|xox[abprs]-|npm_|hf_|pypi-Ag|sk-|sk_live_|dckr_pat_|AIza)[\w-]{20,}|(?:AKIA|ASIA)[0-9A-Z]{16})",
        &[
            "gh",
            "github_pat_",
            "glpat-",
            "glrt-",
            "xox",
            "npm_",
            "hf_",
            "pypi-",
            "sk-",
            "sk_",
            "dckr_",
            "aiza",
            "akia",
            "asia",
        ],
    ),
    (
        r"\b(eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*)|PRIVATE KEY-----([^-]{16,})|^([A-Za-z0-9+/]{64}(?:[A-Za-z0-9+/]{6})?)$",
        &[""],
    ),
];

/// Replaces tokens, passwords and keys in `text` with `***`. It knows their common forms, not every one.
pub fn mask_secrets(text: &str) -> String {
    static COMPILED: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; _];
    let lower_case = text.to_ascii_lowercase();
    let mut bytes = text.as_bytes().to_vec();
    for ((source, words), regex) in SHAPES.iter().zip(&COMPILED) {
        if words.iter().any(|word| lower_case.contains(word)) {
            let regex = regex.get_or_init(|| regexes::ascii(source));
            let secrets = regex
                .captures_iter(&bytes)
                .filter_map(|found| found.iter().skip(1).flatten().next());
            let (mut masked, mut done) = (Vec::new(), 0);
            // A workflow's expression only names its secret.
            for secret in secrets.filter(|secret| !secret.as_bytes().starts_with(b"${{")) {
                masked.extend([&bytes[done..secret.start()], MASK].concat());
                done = secret.end();
            }
            masked.extend(&bytes[done..]);
            bytes = masked;
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::mask_secrets;

    #[test]
    fn secrets_are_masked() {
        let filler = "a1B2".repeat(9);
        for (text, masked) in [
            (
                "fetch https://ann:p@ss@git.example/x.git failed".into(),
                "fetch https://ann:***@git.example/x.git failed",
            ),
            (
                format!("https://{filler}@git.example"),
                "https://***@git.example",
            ),
            (
                format!("-H 'Authorization: Bearer {filler}'"),
                "-H 'Authorization: Bearer ***'",
            ),
            (
                format!("Authorization: Basic {filler}=="),
                "Authorization: Basic ***",
            ),
            (
                "NPM_TOKEN=abc123 DB_PASSWORD='two words' make".into(),
                "NPM_TOKEN=*** DB_PASSWORD='***' make",
            ),
            (
                r#"{"api_key": "abc123", "n": 1}"#.into(),
                r#"{"api_key": "***", "n": 1}"#,
            ),
            (
                "GET /f?a=1&X-Amz-Signature=abc123&b=2".into(),
                "GET /f?a=1&X-Amz-Signature=***&b=2",
            ),
            (
                "login --password hunter2 now".into(),
                "login --password *** now",
            ),
            (
                "MYSQL_PWD=hunter2 SSHPASS='a b' sshpass -p hunter2 x".into(),
                "MYSQL_PWD=*** SSHPASS='***' sshpass -p *** x",
            ),
            ("curl -u ann:hunter2 x".into(), "curl -u ann:*** x"),
            (
                format!("bad credentials ghp_{filler}"),
                "bad credentials ***",
            ),
            (format!("id AKIA{}", "AB12".repeat(4)), "id ***"),
            (
                format!("got eyJ{filler}.{filler}.{filler} back"),
                "got *** back",
            ),
        ] {
            assert_eq!(mask_secrets(&text), masked);
        }
    }

    #[test]
    fn messages_about_tokens_are_left_alone() {
        for text in [
            "error: expected ';' before '}' token",
            "Unexpected token: punc",
            "no method Secret::new",
            "ssh://git@host/x",
            "PWD=/src BUILD_PWD=/src TEST_PASS: FAILED",
            "GH_TOKEN: ${{ github.token }}",
        ] {
            assert_eq!(mask_secrets(text), text);
        }
    }
}
