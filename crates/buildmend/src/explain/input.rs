//! Opens what people have: files and standard input.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use buildmend_format::log_files::{Named, from_file, from_stream};
use buildmend_model::{Error, Result};

const LARGEST_RULES_FILE: u64 = 1 << 20;

/// Passes each log at `path` to `read`, and gives the results under the logs' names.
pub(super) fn each_log<T>(
    path: &Path,
    mut read: impl FnMut(&mut dyn Read) -> io::Result<T>,
) -> Result<Named<T>> {
    let name = path.display().to_string();
    let results = if name == "-" {
        from_stream(&name, &mut io::stdin().lock(), &mut read)
    } else {
        File::open(path).and_then(|file| from_file(&name, file, &mut read))
    };
    results.map_err(|error| {
        let hint = match error.kind() {
            io::ErrorKind::NotFound => "check the path, or pass `-` to read standard input",
            io::ErrorKind::IsADirectory => {
                "name the logs in it, as in `buildmend explain logs/*.log`"
            }
            io::ErrorKind::PermissionDenied => "check the file's permissions",
            io::ErrorKind::Unsupported => "give a text log: plain, gzip, zstd, or a zip of logs",
            _ => "the file may be damaged or cut short; download it again",
        };
        Error::input(format!("cannot read {name}: {error}"), hint).with_source(error)
    })
}

pub(super) fn rules_text(path: &Path) -> Result<String> {
    let mut text = String::new();
    let read = File::open(path).and_then(|file| {
        encoding_rs_io::DecodeReaderBytes::new(file)
            .take(LARGEST_RULES_FILE)
            .read_to_string(&mut text)
    });
    let why = match read {
        Ok(length) if (length as u64) < LARGEST_RULES_FILE => return Ok(text),
        Ok(_) => "it is larger than 1 MiB".into(),
        Err(error) => error.to_string(),
    };
    let hint = "`--rules` takes a TOML file in UTF-8; docs/reference/rules.md describes it";
    Err(Error::input(
        format!("cannot read the rules in {}: {why}", path.display()),
        hint,
    ))
}
