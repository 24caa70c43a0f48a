//! Which installed library exports a symbol.

use buildmend_model::{Result, names};

use super::shell::Shell;

/// Prints `NAME TYPE SYMBOL` for each library that `-lNAME` finds. Its `.so` may be a script that names the real file.
const SEARCH: &str = r#"
folders=$(cc -print-search-dirs | sed -n 's/^libraries: =//p' | tr : '\n' | xargs realpath -eq | sort -u)
for folder in $folders; do
    cd "$folder" || continue
    nm -ADp --defined-only $2 lib*.so lib*.so.[0-9] lib*.so.[0-9][0-9] 2>/dev/null | grep -F -- " $1" |
        while IFS=: read -r file rest; do
            name=${file%%.so*}
            [ ! -e "$name.so" ] || printf '%s %s\n' "${name#lib}" "${rest#* }"
        done
done
"#;
/// Every link has the C library already, and a sanitizer only stands in for others' functions.
const NEVER: [&str; 7] = [
    "c",
    "c_malloc_debug",
    "asan",
    "tsan",
    "lsan",
    "ubsan",
    "hwasan",
];

/// `symbol` is as a linker prints it. The library with the shortest name comes first, as `m` does before `mvec`.
pub(crate) fn exporting(symbol: &str, shell: &Shell<'_>) -> Result<Vec<String>> {
    // Lex's library has a `main`.
    if symbol == "main" {
        return Ok(Vec::new());
    }
    let demangle = if names::is_variable(symbol) { "" } else { "-C" };
    Ok(libraries_in(
        &shell.script(SEARCH, &[symbol, demangle])?.text(),
        symbol,
    ))
}

fn libraries_in(listing: &str, symbol: &str) -> Vec<String> {
    let mut libraries = Vec::new();
    for line in listing.lines() {
        let [library, _, exported] = line.splitn(3, ' ').collect::<Vec<_>>()[..] else {
            continue;
        };
        // With one `@`, it is an old version that no new link gets.
        let exported = exported.split_once("@@").map_or(exported, |(name, _)| name);
        if exported == symbol && names::is_package(library) && !NEVER.contains(&library) {
            libraries.push(library.to_owned());
        }
    }
    libraries.sort_by_key(|library| (library.len(), library.clone()));
    libraries.dedup();
    libraries
}

/// Whether a line of `source` starts a definition of the function `symbol`.
pub(crate) fn is_defined_in(source: &str, symbol: &str) -> bool {
    let name = symbol.split('(').next().unwrap_or(symbol);
    let defines = |line: &str| {
        let Some((before, after)) = line.split_once(name) else {
            return false;
        };
        let is_a_type = before
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_ *&".contains(c));
        let starts_a_word = before.is_empty() || before.ends_with([' ', '*', '&']);
        let is_a_call_or_a_promise =
            line.starts_with([' ', '\t']) || (after.contains(';') && !after.contains('{'));
        is_a_type && starts_a_word && after.trim_start().starts_with('(') && !is_a_call_or_a_promise
    };
    source.contains(name) && source.lines().any(defines)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_very_symbol_in_its_present_version_counts() {
        let listing = "mvec T cosh\nasan T cos\nlong T cos\nm W cos@@GLIBC_2.2.5\nm W cos@@GLIBC_2.2.5\nold T cos@V1\n$(x) T cos";
        assert_eq!(libraries_in(listing, "cos"), ["m", "long"]);
    }

    #[test]
    fn a_definition_is_told_from_a_call_and_a_declaration() {
        for source in [
            "unsigned crc32(int a)\n{",
            "char *crc32 (void) { return 0; }",
            "int\ncrc32(a)\nint a;",
        ] {
            assert!(is_defined_in(source, "crc32"), "{source}");
        }
        for source in [
            "unsigned crc32(int a);",
            "\tcrc32(1,\n2);",
            "int main(void) { return crc32(1); }",
            "int my_crc32(void) {",
        ] {
            assert!(!is_defined_in(source, "crc32"), "{source}");
        }
    }
}
