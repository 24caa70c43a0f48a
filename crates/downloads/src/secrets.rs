//! The user's secrets, which no request may hold in any of their usual encodings.

use buildmend_model::mask_secrets;
use buildmend_model::secrets::Finder;
use url::Url;

/// A shorter value, such as a version, stands in many a path by chance. It counts only in a query.
const SHORTEST_IN_A_PATH: usize = 8;

pub(crate) struct Secrets {
    all: Finder,
    long: Finder,
}

impl Secrets {
    pub(crate) fn new(values: &[String]) -> Self {
        // A host's name loses its case.
        let lower_case: Vec<String> = values.iter().map(|value| value.to_lowercase()).collect();
        let all = || values.iter().chain(&lower_case).map(String::as_str);
        Self {
            all: Finder::new(all()),
            long: Finder::new(all().filter(|value| value.len() >= SHORTEST_IN_A_PATH)),
        }
    }

    pub(crate) fn are_in(&self, url: &Url) -> bool {
        self.long.is_in(url.as_str()) || url.query().is_some_and(|query| self.all.is_in(query))
    }

    /// In a ref's name or an object's id.
    pub(crate) fn are_in_a_name(&self, name: &str) -> bool {
        self.long.is_in(name)
    }

    pub(crate) fn mask(&self, url: &Url) -> String {
        mask_secrets(&self.all.mask(url.as_str()))
    }
}

#[cfg(test)]
#[test]
fn a_short_secret_counts_in_a_query_and_a_long_one_anywhere() {
    let secrets = Secrets::new(&["12.4.1".into(), "Open-Sesame".into()]);
    let is_held = |url: &str| secrets.are_in(&url.parse().unwrap());
    assert!(is_held("https://a.example/a?pin=12.4.1") && !is_held("https://a.example/12.4.1/a"));
    assert!(is_held("https://Open-Sesame.example/") && is_held("https://a.example/Open%2DSesame"));
}
