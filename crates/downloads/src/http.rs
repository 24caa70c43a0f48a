//! One request of a build, which is untrusted.

use std::io::{self, BufRead, Read};

const LONGEST_HEAD: u64 = 16 << 10;
/// Only git has a body to send: the commits that it wants, and those that it has.
const LONGEST_BODY: u64 = 16 << 20;

#[derive(Debug)]
pub(crate) struct Head {
    pub(crate) method: String,
    /// A whole address, a path, or for CONNECT a host and a port.
    pub(crate) target: String,
    /// HTTP/1.0 has none.
    pub(crate) takes_chunks: bool,
    headers: Vec<(String, String)>,
}

impl Head {
    pub(crate) fn read(from: &mut impl BufRead) -> io::Result<Self> {
        let (mut bytes, mut from) = (Vec::new(), from.take(LONGEST_HEAD));
        while from.read_until(b'\n', &mut bytes)? > 2 {}
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        if request
            .parse(&bytes)
            .map_err(io::Error::other)?
            .is_partial()
        {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let headers = request.headers.iter().map(|header| {
            (
                header.name.into(),
                String::from_utf8_lossy(header.value).into(),
            )
        });
        let [method, target] =
            [request.method, request.path].map(|part| part.unwrap_or_default().into());
        Ok(Self {
            method,
            target,
            takes_chunks: request.version == Some(1),
            headers: headers.collect(),
        })
    }

    pub(crate) fn header(&self, wanted: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(wanted))
            .map(|(_, value)| value.as_str())
    }

    pub(crate) fn read_body(&self, from: &mut impl Read) -> io::Result<Vec<u8>> {
        let length: u64 = self
            .header("content-length")
            .and_then(|length| length.parse().ok())
            .unwrap_or_default();
        let (mut body, mut sent) = (Vec::new(), from.take(length.min(LONGEST_BODY)));
        match self.header("content-encoding") {
            Some("gzip") => flate2::read::GzDecoder::new(sent)
                .take(LONGEST_BODY)
                .read_to_end(&mut body)?,
            _ => sent.read_to_end(&mut body)?,
        };
        Ok(body)
    }

    /// As a server gets it, for one request alone.
    pub(crate) fn for_a_server(&self, path: &str) -> String {
        let is_kept = |(name, _): &&(String, String)| !name.to_lowercase().ends_with("connection");
        let headers: String = self
            .headers
            .iter()
            .filter(is_kept)
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        format!(
            "{} {path} HTTP/1.1\r\n{headers}Connection: close\r\n\r\n",
            self.method
        )
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const REQUEST: &str = "POST /a HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nbodyrest";

    #[test]
    fn a_request_is_read_to_the_end_of_its_body_and_an_endless_one_is_refused() {
        let mut bytes = REQUEST.as_bytes();
        let head = Head::read(&mut bytes).unwrap();
        assert_eq!(
            (head.header("host"), head.read_body(&mut bytes).unwrap()),
            (Some("a"), b"body".into())
        );
        assert!(Head::read(&mut io::BufReader::new(b"GET /".chain(io::repeat(b'a')))).is_err());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_damaged_request_is_refused_or_stays_one_request(at in 0..REQUEST.len(), damage in "[\r\n :/é0-9]{0,3}") {
            let text = format!("{}{damage}{}", &REQUEST[..at], &REQUEST[at + 1..]);
            if let Ok(head) = Head::read(&mut text.as_bytes()) {
                prop_assert_eq!(head.for_a_server(&head.target).matches("\r\n\r\n").count(), 1);
            }
        }
    }
}
