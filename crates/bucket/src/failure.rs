//! What S3's errors mean to the user. Those that may pass become `Error::Network`, which callers wait out.

use buildmend_model::{Error, mask_secrets};

use super::{Bucket, KEYS};

impl Bucket {
    /// A refusal's own text is left out, since some servers repeat the key's id and the token in it.
    pub(super) fn failure(&self, error: &object_store::Error) -> Error {
        let (text, address) = (Error::chain(error), &self.address);
        let code = text
            .split_once("<Code>")
            .and_then(|(_, rest)| Some(rest.split_once('<')?.0));
        // The client reads no further than the status of a redirect that has no address.
        let code = code.or(text
            .to_lowercase()
            .contains("redirect without location")
            .then_some("PermanentRedirect"));
        let is_refusal = matches!(
            error,
            object_store::Error::PermissionDenied { .. }
                | object_store::Error::Unauthenticated { .. }
        );
        match code {
            _ if is_no_bucket(error) => Error::machine(
                format!("the bucket of {address} does not exist"),
                "create it, or check its name and AWS_ENDPOINT_URL",
            ),
            Some("AuthorizationHeaderMalformed" | "PermanentRedirect") => Error::machine(
                format!("{address} is in another region"),
                "set AWS_REGION to the bucket's",
            ),
            _ if is_refusal || matches!(code, Some("ExpiredToken" | "InvalidToken")) => {
                Error::machine(
                    format!(
                        "{address} refuses these keys ({})",
                        code.unwrap_or("AccessDenied")
                    ),
                    format!("check {KEYS}, and what they may do in the bucket"),
                )
            }
            Some(code) => self.silence(&format!("it answers {code}")),
            None => {
                let root = std::iter::successors(Some(error as &dyn std::error::Error), |error| {
                    error.source()
                })
                .last();
                let why = root.map(ToString::to_string).unwrap_or_default();
                self.silence(&mask_secrets(why.lines().next().unwrap_or_default()))
            }
        }
    }

    pub(super) fn silence(&self, why: &str) -> Error {
        Error::network(
            format!("cannot reach the store {}: {why}", self.address),
            "check AWS_ENDPOINT_URL, and that the S3 server there is running",
        )
    }
}

pub(super) fn is_no_bucket(error: &object_store::Error) -> bool {
    Error::chain(error).contains("NoSuchBucket")
}
