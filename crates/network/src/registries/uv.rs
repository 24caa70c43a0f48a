//! uv's settings for indexes, put as pip's options.

use buildmend_model::Result;
use camino::{Utf8Path, Utf8PathBuf};
use toml::{Table, Value};
use url::Url;

use super::login::Credentials;

use super::{Setting, in_config_folder, in_home, path_from, read_toml};

type Options = Vec<(String, Setting)>;

/// Those that win come last. A project's own file is not read: it may be a stranger's.
pub(super) fn options_in_files() -> Result<Options> {
    let usual = ["/etc/uv/uv.toml", "/etc/xdg/uv/uv.toml"]
        .map(Utf8PathBuf::from)
        .into_iter()
        .chain(in_config_folder("uv/uv.toml"));
    let usual = usual.filter(|_| {
        Setting::of_variable("UV_NO_CONFIG")
            .is_none_or(|set| ["0", "false"].contains(&set.text.as_str()))
    });
    let mut options = Options::new();
    for path in path_from("UV_CONFIG_FILE").map_or_else(|| usual.collect(), |named| vec![named]) {
        let table = read_toml(&path)?.unwrap_or_default();
        for table in [Some(&table), table.get("pip").and_then(Value::as_table)]
            .into_iter()
            .flatten()
        {
            options.extend(options_in(table, &path));
        }
    }
    Ok(options)
}

pub(super) fn options_in(table: &Table, path: &Utf8Path) -> Options {
    let place = |text: &str| {
        if text.contains("://") {
            text.into()
        } else {
            as_an_address(path.with_file_name(text).as_str())
        }
    };
    let texts = |key: &str| -> Vec<&str> {
        let values = table.get(key).map(|value| {
            value
                .as_array()
                .map_or(std::slice::from_ref(value), Vec::as_slice)
        });
        values
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .collect()
    };
    let places = |key: &str| texts(key).into_iter().map(place).collect::<Vec<_>>();
    let (mut main, mut first, mut links) = (places("index-url"), Vec::new(), places("find-links"));
    for index in table
        .get("index")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
    {
        let is = |key: &str| index.get(key).and_then(Value::as_bool) == Some(true);
        let text = |key: &str| index.get(key).and_then(Value::as_str);
        let Some(address) = text("url").map(|url| signed(text("name"), &place(url))) else {
            continue;
        };
        match text("format") {
            _ if is("explicit") => {}
            Some("flat") => links.push(address),
            _ if is("default") => main = vec![address],
            _ => first.push(address),
        }
    }
    first.extend(places("extra-index-url"));
    let options = [
        ("index-url", main.join(" ")),
        (FIRST_INDEXES, first.join(" ")),
        ("find-links", links.join(" ")),
        ("trusted-host", texts("allow-insecure-host").join(" ")),
        ("index-strategy", texts("index-strategy").concat()),
        (
            "no-index",
            table
                .get("no-index")
                .map(ToString::to_string)
                .unwrap_or_default(),
        ),
    ];
    let given = options.into_iter().filter(|(_, text)| !text.is_empty());
    given
        .map(|(option, text)| (option.into(), Setting::new(text, path.as_str())))
        .collect()
}

/// Those that win come last.
pub(super) fn options_in_variables() -> Options {
    let variables = [
        ("index-url", "UV_INDEX_URL"),
        ("index-url", "UV_DEFAULT_INDEX"),
        (FIRST_INDEXES, "UV_EXTRA_INDEX_URL"),
        (FIRST_INDEXES, "UV_INDEX"),
        ("find-links", "UV_FIND_LINKS"),
        ("trusted-host", "UV_INSECURE_HOST"),
        ("index-strategy", "UV_INDEX_STRATEGY"),
    ];
    let read = |(option, variable): (&str, &str)| {
        let Setting { text, origin } = Setting::of_variable(variable)?;
        let address = |word: &str| match word
            .split_once('=')
            .filter(|(name, _)| !name.contains(['/', ':']))
        {
            Some((name, address)) => signed(Some(name), address),
            None => word.into(),
        };
        let words = text.split(|c: char| c.is_whitespace() || (c == ',' && option == "find-links"));
        Some((
            option.into(),
            Setting::new(words.map(address).collect::<Vec<_>>().join(" "), origin),
        ))
    };
    variables.into_iter().filter_map(read).collect()
}

/// With the login that variables give for the index of that name.
fn signed(name: Option<&str>, address: &str) -> String {
    let name = name
        .unwrap_or_default()
        .to_uppercase()
        .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    let [user, password] = ["USERNAME", "PASSWORD"]
        .map(|part| Setting::of_variable(&format!("UV_INDEX_{name}_{part}")));
    match Url::parse(address)
        .ok()
        .filter(|_| user.is_some() || password.is_some())
    {
        Some(url) => {
            let [user, password] =
                [user, password].map(|part| part.map(|set| set.text).unwrap_or_default());
            Credentials::Password { user, password }.put_in(&url).into()
        }
        None => address.into(),
    }
}

/// Stands for uv's other indexes, which come before the main one and shut it out for the names that they have.
pub const FIRST_INDEXES: &str = "uv-index";

/// A path of this machine as a `file:` address, and anything else as it is.
pub(super) fn as_an_address(text: &str) -> String {
    let path = text
        .strip_prefix("~/")
        .and_then(in_home)
        .unwrap_or_else(|| text.into());
    let real = Some(path)
        .filter(|_| !text.contains("://"))
        .and_then(|path| path.canonicalize().ok());
    real.and_then(|path| Url::from_file_path(path).ok())
        .map_or_else(|| text.into(), String::from)
}

#[cfg(test)]
#[test]
fn indexes_keep_their_roles() {
    let text = "extra-index-url = ['https://c.example']\nindex = [{ url = 'https://a.example', default = true }, \
        { url = 'https://b.example' }, { name = 'x', url = 'https://x.example', explicit = true }]";
    let options = options_in(&text.parse().unwrap(), "uv.toml".into());
    let read: Vec<_> = options
        .iter()
        .map(|(option, setting)| (option.as_str(), setting.text.as_str()))
        .collect();
    assert_eq!(
        read,
        [
            ("index-url", "https://a.example"),
            (FIRST_INDEXES, "https://b.example https://c.example")
        ]
    );
}
