//! Compiles in every file in `rules/`, with each pattern's fixed text worked out, so that starting up parses nothing.

#[path = "src/rules/literals.rs"]
mod literals;

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

use toml::{Table, Value};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=rules");
    let mut files: Vec<PathBuf> = fs::read_dir("rules")?
        .map(|entry| Ok(entry?.path()))
        .collect::<std::io::Result<_>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "toml")
    });
    files.sort();
    let mut code = String::new();
    for file in files {
        if let Err(error) = write_rules(&file, &mut code) {
            eprintln!("{}: {error}", file.display());
            std::process::exit(1);
        }
    }
    Ok(fs::write(
        Path::new(&env::var("OUT_DIR")?).join("built_in.rs"),
        format!("&[{code}]"),
    )?)
}

fn write_rules(file: &Path, code: &mut String) -> Result<(), Box<dyn Error>> {
    let table: Table = fs::read_to_string(file)?.parse()?;
    let rules = table
        .get("rule")
        .and_then(Value::as_array)
        .filter(|_| table.len() == 1);
    for rule in rules.ok_or("it must hold [[rule]] tables, and nothing else")? {
        let pattern = rule.get("pattern").ok_or("a rule has no `pattern`")?;
        write!(
            code,
            "BuiltIn {{ toml: {:?}, needs: &[",
            toml::to_string(rule)?
        )?;
        for pattern in pattern
            .as_array()
            .map_or(std::slice::from_ref(pattern), Vec::as_slice)
        {
            let needs = literals::of(pattern.as_str().ok_or("a `pattern` is no string")?)?;
            write!(code, "({}, &[", needs.starts)?;
            for any_of in needs.texts {
                let texts: Vec<String> = any_of
                    .iter()
                    .map(|text| format!("b\"{}\"", text.escape_ascii()))
                    .collect();
                write!(code, "&[{}],", texts.join(","))?;
            }
            code.push_str("]),");
        }
        code.push_str("] },\n");
    }
    Ok(())
}
