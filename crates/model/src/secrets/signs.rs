//! What marks a variable as a secret. A doubtful one counts: that costs its build the cache, and a leak costs more.

use super::{logins_in, url_without_secrets};
use crate::mask_secrets;

/// Anywhere in a name, these settle it.
const PARTS: [&str; 10] = [
    "secret",
    "password",
    "passwd",
    "passphrase",
    "passcode",
    "credential",
    "apikey",
    "accesskey",
    "privatekey",
    "authorization",
];
/// So do these, as whole words.
const WORDS: [&str; 9] = [
    "key",
    "pat",
    "pass",
    "pw",
    "auth",
    "jwt",
    "cookie",
    "sig",
    "signature",
];
/// These may also name a path, as `PWD` and `SSH_ASKPASS` do.
const DOUBTFUL_ENDINGS: [&str; 7] = ["pwd", "pass", "pw", "key", "keys", "auth", "tokens"];
const DOUBTFUL_WORDS: [&str; 12] = [
    "pin", "otp", "totp", "psk", "salt", "cred", "creds", "bearer", "dsn", "webhook", "hmac",
    "mnemonic",
];
const ORDINARY_WORDS: [&str; 6] = [
    "bypass",
    "compass",
    "multipass",
    "askpass",
    "monkey",
    "hotkey",
];
const SWITCHES: [&str; 9] = ["", "0", "1", "on", "off", "yes", "no", "true", "false"];

pub(super) fn is_secret(name: &str, value: &str) -> bool {
    // `WITH_PASSWORD=1` switches a feature on.
    if SWITCHES.contains(&value.to_ascii_lowercase().as_str()) {
        return false;
    }
    names_a_secret(name)
        || (may_name_a_secret(name) && !is_a_path(name, value))
        || holds_a_secret(value)
}

/// Whether one word of a command line holds a secret. A build cannot do without its arguments, so this needs surer signs.
pub fn is_in_an_argument(word: &str) -> bool {
    // The shell fills it in.
    if word.contains('$') {
        return false;
    }
    let (name, value) = word
        .split_once('=')
        .filter(|(name, _)| !name.contains("://"))
        .unwrap_or(("", word));
    let value = value.trim_matches(['"', '\'']);
    let may_be_a_password =
        value.len() >= 8 && value.contains(|c: char| c.is_ascii_digit()) && !value.starts_with('/');
    let is_a_token =
        !value.bytes().all(|byte| byte.is_ascii_hexdigit()) && mask_secrets(value) != value;
    (names_a_secret(name) && may_be_a_password) || is_a_token || logins_in(value).next().is_some()
}

/// Whether a variable's or a query parameter's name says that it holds a secret. `TOKENIZERS_PARALLELISM` does not.
pub(super) fn names_a_secret(name: &str) -> bool {
    words_of(name).any(|word| {
        WORDS.contains(&word.as_str())
            || word.ends_with("token")
            || PARTS.iter().any(|part| word.contains(part))
    })
}

pub(super) fn may_name_a_secret(name: &str) -> bool {
    words_of(name)
        .filter(|word| !ORDINARY_WORDS.contains(&word.as_str()))
        .any(|word| {
            DOUBTFUL_WORDS.contains(&word.as_str())
                || DOUBTFUL_ENDINGS.iter().any(|ending| word.ends_with(ending))
        })
}

/// Whether `text` is long, and mixes digits with both cases.
pub(super) fn looks_random(text: &str) -> bool {
    let kinds = [
        u8::is_ascii_digit,
        u8::is_ascii_lowercase,
        u8::is_ascii_uppercase,
    ];
    text.len() >= 20 && kinds.iter().all(|kind| text.as_bytes().iter().any(kind))
}

fn words_of(name: &str) -> impl Iterator<Item = String> {
    name.split(|c: char| !c.is_ascii_alphabetic())
        .map(str::to_ascii_lowercase)
}

/// A password may start with a slash too, so one slash is not enough.
fn is_a_path(name: &str, value: &str) -> bool {
    if ["PWD", "OLDPWD"].contains(&name) {
        return value.starts_with('/');
    }
    let is_plain = value
        .chars()
        .all(|c| c.is_alphanumeric() || "/._- ".contains(c));
    is_plain && value.starts_with(['/', '.']) && value.matches('/').count() >= 2
}

/// Whether a value gives itself away, whatever its name.
fn holds_a_secret(value: &str) -> bool {
    if value
        .split_whitespace()
        .any(|word| url_without_secrets(word) != word)
    {
        return true;
    }
    // A checksum has the form of a line of a key.
    let has_a_known_form =
        |text: &str| !text.bytes().all(|b| b.is_ascii_hexdigit()) && mask_secrets(text) != text;
    let mut pieces = value
        .split([' ', '=', '"', '\''])
        .filter(|piece| !piece.starts_with('/'));
    if pieces.any(has_a_known_form) {
        return true;
    }
    // Flags and paths are full of words such as `-DWITH_PASSWORD=OFF`, and of mangled names.
    if value.trim_start().starts_with(['-', '/', '.']) {
        return false;
    }
    has_a_known_form(value)
        || value
            .split(|c: char| !c.is_ascii_alphanumeric())
            .any(looks_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name() {
        let names = "API_TOKEN PGPASSWORD AWS_SECRET_ACCESS_KEY github_pat SIGNING_KEY2 apiKey MYSQL_PWD SSHPASS DBPW \
            GPGKEY SECRETS CARD_PIN SENTRY_DSN REDISCLI_AUTH";
        for name in names.split_whitespace() {
            assert!(
                is_secret(name, "abcd") && is_secret(name, "/abcd") && !is_secret(name, "1"),
                "{name}"
            );
        }
        for name in [
            "TOKENIZERS_PARALLELISM",
            "PATH",
            "KEYBOARD",
            "GIT_AUTHOR_NAME",
            "PASSES",
            "CFLAGS",
            "BYPASS",
        ] {
            assert!(
                !is_secret(name, "-O2 https://example.com/a?ref=v1"),
                "{name}"
            );
        }
    }

    #[test]
    fn a_secret_is_known_by_its_value() {
        let define = format!("-O2 -DX=\"ghp_{}\"", "a".repeat(36));
        for value in [
            "postgres://ann:sesame@db/x",
            "host=db password=sesame",
            "a1B2c3D4e5F6g7H8i9J0k1",
            &define,
        ] {
            assert!(is_secret("X", value), "{value}");
        }
    }

    #[test]
    fn an_argument_holds_a_secret_only_by_sure_signs() {
        let token = format!("-DX=ghp_{}", "a".repeat(36));
        for word in [
            "-DAPI_TOKEN=sesame123",
            "--with-mirror=https://ann:sesame@h/",
            "https://ann:sesame@h/?a=b",
            &token,
        ] {
            assert!(is_in_an_argument(word), "{word}");
        }
        for word in [
            "-DKEY_SIZE=2048",
            "--with-password=shadow",
            "-DAPI_TOKEN=$TOKEN2026",
            "-DKEY_FILE=/etc/key2.pem",
        ] {
            assert!(!is_in_an_argument(word), "{word}");
        }
    }

    #[test]
    fn paths_flags_and_checksums_are_no_secrets() {
        for (name, value) in [
            ("PWD", "/src"),
            ("BUILD_PWD", "/home/ann/src"),
            ("SSH_ASKPASS", "ssh-askpass"),
            ("CMAKE_ARGS", "-DWITH_PASSWORD=OFF -DKEY_SIZE=256"),
            ("TARGET", "Linux-x86_64-RelWithDebInfo"),
            ("ARCHIVE_SHA256", &"ab12".repeat(16)),
        ] {
            assert!(!is_secret(name, value), "{name}");
        }
    }
}
