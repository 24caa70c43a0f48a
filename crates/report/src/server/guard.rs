//! What every request passes through: who may ask, for how long, and the headers of the answer.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Json;
use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use buildmend_format::Envelope;
use minijinja::value::Serde;
use minijinja::{Value, context};

use super::answer::{Answer, Refusal};
use super::{Shared, limits};

const HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // Rows and logs come as scripts, which another site's page could otherwise load and read.
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-cache"),
];

pub(super) async fn guard(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let wants_json = request.uri().path().starts_with("/api/");
    let answer = tokio::time::timeout(limits::ANSWER_TIME, admit(&shared, request, next)).await;
    let too_slow = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request took too long",
            "try again",
        )
    };
    let mut response = answer.map_err(too_slow).flatten().into_response();
    if let Some(refusal) = refusal_in(&mut response) {
        let body = if wants_json {
            Json(Envelope::new("error", &refusal)).into_response()
        } else {
            Html(shared.site().render("error.html", context! { wants_token => refusal.status == StatusCode::UNAUTHORIZED, ..Value::from(Serde(&refusal)) }).unwrap_or_default()).into_response()
        };
        response = (refusal.status, body).into_response();
    }
    if response.status() == StatusCode::UNAUTHORIZED {
        response
            .headers_mut()
            .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
        .headers_mut()
        .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

async fn admit(shared: &Shared, request: Request, next: Next) -> Answer {
    match &shared.token {
        // They are the program's own, and the page that asks for the token needs them.
        Some(_) if request.uri().path().starts_with("/assets/") => {}
        Some(token) => {
            if let Some(welcome) = token.exchange_for_cookie(&request) {
                return Ok(welcome);
            }
            token.check(&request)?;
        }
        None => check_host(&request)?,
    }
    // Before the body is read, since bodies are held in memory.
    if request.body().size_hint().lower() > limits::BODY_BYTES as u64 {
        return Err(Refusal::too_large());
    }
    let _place = if request.method() == Method::POST {
        Some(shared.throttles.uploads.enter().await?)
    } else {
        None
    };
    Ok(next.run(request).await)
}

/// Any site can point a name of its own at loopback, and would then be of the same origin.
fn check_host(request: &Request) -> Answer<()> {
    if request
        .headers()
        .get(header::HOST)
        .and_then(|host| host.to_str().ok())
        .is_some_and(is_loopback)
    {
        return Ok(());
    }
    let hint = "use localhost or 127.0.0.1; to serve under another name, set BUILDMEND_TOKEN";
    Err(Refusal::new(
        StatusCode::FORBIDDEN,
        "this server does not answer to that name",
        hint,
    ))
}

fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost")
            || name
                .parse()
                .is_ok_and(|address: IpAddr| address.is_loopback())
    })
}

/// A route's own refusal, or one in place of the framework's bare status.
fn refusal_in(response: &mut Response) -> Option<Refusal> {
    response
        .extensions_mut()
        .remove()
        .or_else(|| match response.status() {
            StatusCode::NOT_FOUND => Some(Refusal::no_such_page()),
            StatusCode::PAYLOAD_TOO_LARGE => Some(Refusal::too_large()),
            status if status.is_client_error() => Some(Refusal::new(
                status,
                status.to_string().to_lowercase(),
                "docs/guides/reports.md lists the routes",
            )),
            _ => None,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_of_loopback_pass() {
        assert!(
            ["localhost", "LOCALHOST:80", "127.0.0.1:7878", "[::1]:1"]
                .into_iter()
                .all(is_loopback)
        );
        let others = [
            "",
            "a.example",
            "localhost.example",
            "127.0.0.1.example",
            "localhost@a.example",
            "0.0.0.0",
        ];
        assert!(!others.into_iter().any(is_loopback));
    }
}
