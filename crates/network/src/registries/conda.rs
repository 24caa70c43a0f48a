//! conda-forge as the user's conda or mamba reaches it.

use std::env;

use buildmend_model::Result;
use camino::Utf8PathBuf;
use regex::{Captures, Regex};
use serde_yaml::Value;

use super::{
    CONDA_FORGE, Registry, Setting, Trust, in_config_folder, in_home, path_from, read_settings,
    unreadable,
};

const NAME: &str = "conda-forge";

pub fn conda_forge() -> Result<Registry> {
    let mut files = Vec::new();
    for (text, path) in places()
        .into_iter()
        .filter_map(|path| Some((read_settings(&path)?, path)))
    {
        let settings = serde_yaml::from_str(&text).map_err(|error| {
            unreadable(
                &path,
                &format!(
                    "its YAML breaks at line {}",
                    error.location().map_or(1, |at| at.line())
                ),
            )
        })?;
        files.push((path.into(), settings));
    }
    Condarc(files).registry()
}

/// Those that win come first.
fn places() -> Vec<Utf8PathBuf> {
    let of_program =
        path_from("CONDA_EXE").and_then(|program| Some(program.parent()?.parent()?.into()));
    let named = [
        path_from("MAMBARC"),
        path_from("CONDARC"),
        in_home(".mambarc"),
        in_home(".condarc"),
    ];
    let folders = [
        path_from("CONDA_PREFIX"),
        in_home(".conda"),
        in_config_folder("conda"),
        path_from("CONDA_ROOT")
            .or(of_program)
            .or_else(|| path_from("MAMBA_ROOT_PREFIX")),
        Some("/var/lib/conda".into()),
        Some("/etc/conda".into()),
    ];
    let in_folders = folders
        .into_iter()
        .flatten()
        .flat_map(|folder| [folder.join(".condarc"), folder.join("condarc")]);
    named.into_iter().flatten().chain(in_folders).collect()
}

/// Each file's name and settings.
struct Condarc(Vec<(String, Value)>);

impl Condarc {
    fn registry(&self) -> Result<Registry> {
        let mut registry = Registry::new(
            NAME,
            self.address()
                .unwrap_or_else(|| Setting::by_default(CONDA_FORGE)),
        )?;
        let host = format!(
            "{}://{}",
            registry.address.scheme(),
            registry.address.host_str().unwrap_or_default()
        );
        let proxy_for = |key: &str| self.first(|settings| &settings["proxy_servers"][key]);
        registry.proxy = proxy_for(&host)
            .or_else(|| proxy_for(registry.address.scheme()))
            .map(|proxy| proxy.text);
        let verify = Setting::of_variable("CONDA_SSL_VERIFY")
            .or_else(|| self.first(|settings| &settings["ssl_verify"]));
        registry.trust = match verify {
            Some(Setting { text, .. }) if text.contains('/') => Trust::bundle(&text),
            Some(Setting { text, .. })
                if ["false", "no", "0"].contains(&text.to_lowercase().as_str()) =>
            {
                Trust::Any
            }
            _ => Trust::System,
        };
        Ok(registry)
    }

    fn address(&self) -> Option<Setting> {
        let below = |server: Setting| {
            Setting::new(
                format!("{}/{NAME}", server.text.trim_end_matches('/')),
                server.origin,
            )
        };
        // A repository manager's copy is listed by its address, under a name such as `conda-forge-remote`.
        let is_copy = |channel: &&Value| {
            let address = channel
                .as_str()
                .filter(|text| text.contains("://"))
                .unwrap_or_default();
            address
                .trim_end_matches('/')
                .rsplit('/')
                .next()
                .is_some_and(|name| name.starts_with(NAME))
        };
        Setting::of_variable("BUILDMEND_CONDA_FORGE")
            .or_else(|| self.first(|settings| &settings["mirrored_channels"][NAME][0]))
            .or_else(|| self.first(|settings| &settings["custom_multichannels"][NAME][0]))
            .or_else(|| {
                self.first(|settings| &settings["custom_channels"][NAME])
                    .map(below)
            })
            .or_else(|| {
                self.first(|settings| {
                    settings["channels"]
                        .as_sequence()
                        .into_iter()
                        .flatten()
                        .find(is_copy)
                        .unwrap_or(&Value::Null)
                })
            })
            .or_else(|| Setting::of_variable("CONDA_CHANNEL_ALIAS").map(below))
            .or_else(|| self.first(|settings| &settings["channel_alias"]).map(below))
    }

    fn first(&self, pick: impl Fn(&Value) -> &Value) -> Option<Setting> {
        self.0
            .iter()
            .find_map(|(file, settings)| match pick(settings) {
                Value::String(text) => Some(Setting::new(with_variables(text), file)),
                Value::Bool(flag) => Some(Setting::new(flag.to_string(), file)),
                _ => None,
            })
    }
}

/// conda fills in `$NAME` and `${NAME}`, which is how logins are kept out of the file.
fn with_variables(text: &str) -> String {
    let value = |found: &Captures<'_>| {
        env::var(found[1].trim_matches(['{', '}'])).unwrap_or_else(|_| found[0].to_owned())
    };
    Regex::new(r"\$(\w+|\{\w+\})").map_or_else(
        |_| text.into(),
        |variable| variable.replace_all(text, value).into(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn condarc(texts: &[&str]) -> Condarc {
        Condarc(
            texts
                .iter()
                .map(|text| (".condarc".into(), serde_yaml::from_str(text).unwrap()))
                .collect(),
        )
    }

    #[test]
    fn each_way_to_name_a_mirror_is_read() {
        for text in [
            "channel_alias: https://m.example/c/",
            "channel_alias: https://other.example\ncustom_channels:\n  conda-forge: https://m.example/c",
            "channels: [defaults, 'https://m.example/bioconda', 'https://m.example/c/conda-forge']",
            "mirrored_channels:\n  conda-forge: ['https://m.example/c/conda-forge', 'https://other.example']",
        ] {
            assert_eq!(
                condarc(&["", "[odd]", text]).address().unwrap().text,
                "https://m.example/c/conda-forge"
            );
        }
    }

    #[test]
    fn the_nearer_file_wins_and_the_proxy_suits_the_scheme() {
        let far = "channel_alias: https://far.example\nproxy_servers: {http: 'http://a:1', https: 'http://b:2'}";
        let registry = condarc(&[
            "channel_alias: https://near.example\nssl_verify: /ca.pem",
            far,
        ])
        .registry()
        .unwrap();
        assert_eq!(
            (registry.host(), registry.proxy.as_deref()),
            ("https://near.example", Some("http://b:2"))
        );
        assert_eq!(registry.trust, Trust::Bundle("/ca.pem".into()));
    }
}
