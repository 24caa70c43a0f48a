//! The secret that a server on any address but loopback asks for.

use std::str::FromStr;

use axum::extract::Request;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use subtle::ConstantTimeEq;

use super::answer::{Answer, Refusal};

const COOKIE: &str = "buildmend-token=";

/// A secret that needs no escaping in an address or a cookie.
pub struct Token(String);

impl FromStr for Token {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let is_plain = text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte));
        if is_plain && (16..=256).contains(&text.len()) {
            Ok(Self(text.into()))
        } else {
            Err("a token has 16 to 256 letters, digits, `-`, `.`, `_` or `~`")
        }
    }
}

impl Token {
    /// Answers `?token=TOKEN` with a cookie, and takes the token out of the address bar.
    pub(super) fn exchange_for_cookie(&self, request: &Request) -> Option<Response> {
        let offered = request
            .uri()
            .query()?
            .strip_prefix("token=")?
            .replace("%7E", "~");
        (request.method() == Method::GET && self.is(&offered)).then(|| {
            let cookie = format!("{COOKIE}{}; Path=/; HttpOnly; SameSite=Lax", self.0);
            // With two slashes it would name another server.
            let here = format!("/{}", request.uri().path().trim_start_matches(['/', '\\']));
            ([(header::SET_COOKIE, cookie)], Redirect::to(&here)).into_response()
        })
    }

    pub(super) fn check(&self, request: &Request) -> Answer<()> {
        let values = |name| {
            request
                .headers()
                .get_all(name)
                .into_iter()
                .filter_map(|value| value.to_str().ok())
        };
        let bearers =
            || values(header::AUTHORIZATION).filter_map(|value| value.strip_prefix("Bearer "));
        let cookies = values(header::COOKIE).flat_map(|value| value.split(';'));
        if bearers()
            .chain(cookies.filter_map(|pair| pair.trim().strip_prefix(COOKIE)))
            .any(|offered| self.is(offered))
        {
            return Ok(());
        }
        let hint =
            "enter it, add ?token=TOKEN to the address, or send `Authorization: Bearer TOKEN`";
        let query = request.uri().query().unwrap_or_default();
        let message = if query.starts_with("token=") || bearers().next().is_some() {
            "that is not this server's token"
        } else {
            "this server needs its token"
        };
        Err(Refusal::new(StatusCode::UNAUTHORIZED, message, hint))
    }

    fn is(&self, offered: &str) -> bool {
        self.0.as_bytes().ct_eq(offered.as_bytes()).into()
    }
}
