//! Fields such as `Build-Depends`, read by the rules of deb-src-control(5).

use buildmend_model::names;

/// Of each group of alternatives, the first that applies to `architecture` with these `profiles` on.
pub(super) fn packages<'f>(field: &'f str, architecture: &str, profiles: &[&str]) -> Vec<&'f str> {
    let applies = |choice: &&str| {
        suits_the_architecture(choice, architecture) && suits_the_profiles(choice, profiles)
    };
    let chosen = field
        .split(',')
        .filter_map(|choices| choices.split('|').find(applies));
    let named = chosen.filter_map(|choice| {
        choice
            .trim()
            .split([' ', '\t', '\n', ':', '(', '[', '<'])
            .next()
    });
    named.filter(|name| names::is_package(name)).collect()
}

/// Whether a name or a wildcard, such as `linux-any`, stands for Debian's Linux port `architecture`.
pub(super) fn covers(pattern: &str, architecture: &str) -> bool {
    let parts: Vec<&str> = pattern.split('-').collect();
    if !parts.contains(&"any") {
        return pattern.strip_prefix("linux-").unwrap_or(pattern) == architecture;
    }
    // A wildcard is the end of ABI-libc-system-processor.
    let own = ["base", "gnu", "linux", architecture];
    parts.len() <= own.len()
        && parts
            .iter()
            .rev()
            .zip(own.iter().rev())
            .all(|(part, own)| *part == "any" || part == own)
}

fn suits_the_architecture(choice: &str, architecture: &str) -> bool {
    let Some(list) = choice.split(['[', ']']).nth(1) else {
        return true;
    };
    let mut is_a_list_of_exceptions = false;
    for term in list.split_whitespace() {
        let excepted = term.strip_prefix('!');
        if covers(excepted.unwrap_or(term), architecture) {
            return excepted.is_none();
        }
        is_a_list_of_exceptions |= excepted.is_some();
    }
    is_a_list_of_exceptions
}

/// Any one group in angle brackets will do, and all the terms of that group must hold.
fn suits_the_profiles(choice: &str, profiles: &[&str]) -> bool {
    let after_the_version = choice.rsplit(')').next().unwrap_or(choice);
    let groups: Vec<&str> = after_the_version
        .split(['<', '>'])
        .skip(1)
        .step_by(2)
        .collect();
    let holds = |term: &str| match term.strip_prefix('!') {
        Some(profile) => !profiles.contains(&profile),
        None => profiles.contains(&term),
    };
    groups.is_empty()
        || groups
            .iter()
            .any(|group| group.split_whitespace().all(holds))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_one_group_of_profiles_will_do() {
        let field = "a <!nocheck> <!noinsttest>, b (<< 2) <cross> <!stage1>, c <!nocheck !stage1>, d <nocheck>, e <x> <y>";
        assert_eq!(packages(field, "amd64", &["nocheck"]), ["a", "b", "d"]);
        assert_eq!(packages(field, "amd64", &[]), ["a", "b", "c"]);
    }

    #[test]
    fn architectures_match_as_in_dpkg() {
        for pattern in [
            "amd64",
            "linux-amd64",
            "any",
            "any-amd64",
            "linux-any",
            "gnu-any-any",
            "base-gnu-linux-any",
        ] {
            assert!(covers(pattern, "amd64"), "{pattern}");
        }
        for pattern in [
            "all",
            "arm64",
            "hurd-any",
            "hurd-amd64",
            "any-i386",
            "musl-linux-any",
            "musl-linux-amd64",
        ] {
            assert!(!covers(pattern, "amd64"), "{pattern}");
        }
        assert_eq!(
            packages(
                "a [linux-amd64], b [!linux-amd64] | c\n [!i386 !s390x]",
                "amd64",
                &[]
            ),
            ["a", "c"]
        );
    }
}
