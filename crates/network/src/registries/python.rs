//! Python's indexes as the user's pip or uv reaches them.

use std::collections::BTreeMap;
use std::sync::OnceLock;

use buildmend_host::{files, programs};
use buildmend_model::Result;
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use configparser::ini::Ini;
use url::{Position, Url};

use super::uv::{FIRST_INDEXES, as_an_address};
use super::{
    PYTHON_INDEX, Registry, Setting, Trust, in_config_folder, in_home, is_offline, path_from,
    read_settings, unreadable, uv,
};

const NAME: &str = "the Python index";

/// What a command line says of the indexes, by pip's long names.
#[derive(Debug, Default)]
pub struct IndexOptions {
    pub replaced: Vec<(&'static str, String)>,
    pub added: Vec<(&'static str, String)>,
    /// uv's settings of the project that the user is syncing, and their file.
    pub of_the_project: Option<(toml::Table, Utf8PathBuf)>,
}

/// Like pip's variables, they hold for the whole process.
static OF_THE_COMMAND: OnceLock<IndexOptions> = OnceLock::new();

pub fn use_index_options(options: IndexOptions) {
    let _ = OF_THE_COMMAND.set(options);
}

/// Tells what was found under the command's own index options from what is found without. Empty if it has none.
pub fn index_options_id() -> String {
    let Some(options) = OF_THE_COMMAND.get() else {
        return String::new();
    };
    let mut all = Vec::new();
    for (option, setting) in options.in_the_project() {
        all.push((option, setting.text));
    }
    for (option, text) in options.replaced.iter().chain(&options.added) {
        all.push((option.to_string(), text.clone()));
    }
    if all.is_empty() {
        return String::new();
    }
    files::hash_of(&all)
}

impl IndexOptions {
    fn in_the_project(&self) -> Vec<(String, Setting)> {
        let settings = self.of_the_project.as_ref();
        settings.map_or(Vec::new(), |(table, path)| uv::options_in(table, path))
    }
}

/// pip's options by their long names: from its files and uv's, then the variables of both, then the command.
#[derive(Default)]
pub struct PipConfig(BTreeMap<String, Setting>);

impl PipConfig {
    pub fn read() -> Result<Self> {
        let mut pip = Self::default();
        for path in places() {
            pip.add_file(&path, read_settings(&path).unwrap_or_default())?;
        }
        pip.0.extend(uv::options_in_files()?);
        if let Some(options) = OF_THE_COMMAND.get() {
            pip.0.extend(options.in_the_project());
        }
        for option in [
            "index-url",
            "extra-index-url",
            "find-links",
            "no-index",
            "trusted-host",
            "proxy",
            "cert",
        ] {
            let variable = format!("PIP_{}", option.to_uppercase().replace('-', "_"));
            pip.0
                .extend(Setting::of_variable(&variable).map(|setting| (option.into(), setting)));
        }
        for (option, setting) in uv::options_in_variables() {
            let earlier = pip
                .text(&option)
                .filter(|_| option == FIRST_INDEXES)
                .unwrap_or_default();
            pip.0.insert(
                option,
                Setting::new(format!("{} {earlier}", setting.text).trim(), setting.origin),
            );
        }
        if let Some(IndexOptions {
            replaced, added, ..
        }) = OF_THE_COMMAND.get()
        {
            pip.0.extend(replaced.iter().map(|(option, text)| {
                ((*option).into(), Setting::new(text, format!("--{option}")))
            }));
            for (option, text) in added {
                let text = if *option == "trusted-host" {
                    text.clone()
                } else {
                    as_an_address(text)
                };
                let all = format!("{} {text}", pip.text(option).unwrap_or_default());
                pip.0
                    .insert((*option).into(), Setting::new(all, format!("--{option}")));
            }
        }
        Ok(pip)
    }

    fn add_file(&mut self, path: &Utf8Path, text: String) -> Result<()> {
        let mut ini = Ini::new();
        ini.set_multiline(true);
        // A password may hold `#` or `;`.
        ini.set_inline_comment_symbols(Some(&[]));
        ini.read(text).map_err(|why| unreadable(path, &why))?;
        for (option, value) in ["global", "install"]
            .iter()
            .filter_map(|name| ini.get_map_ref().get(*name))
            .flatten()
        {
            let value = value
                .as_deref()
                .map(str::trim)
                .filter(|text| !text.is_empty());
            self.0.extend(
                value.map(|text| (option.replace('_', "-"), Setting::new(text, path.as_str()))),
            );
        }
        Ok(())
    }

    fn text(&self, option: &str) -> Option<&str> {
        self.0.get(option).map(|setting| setting.text.as_str())
    }

    fn each(&self, option: &str) -> impl Iterator<Item = Setting> {
        let words = |all: &Setting| {
            Vec::from_iter(
                all.text
                    .split_whitespace()
                    .map(|one| Setting::new(one, &all.origin)),
            )
        };
        self.0.get(option).into_iter().flat_map(words)
    }

    /// In the order in which they are asked.
    pub fn indexes(&self) -> Result<Vec<Registry>> {
        if self
            .text("no-index")
            .is_some_and(|text| ["1", "true", "yes", "on"].contains(&text.to_lowercase().as_str()))
        {
            return Ok(Vec::new());
        }
        let main = self
            .0
            .get("index-url")
            .cloned()
            .unwrap_or_else(|| Setting::by_default(PYTHON_INDEX));
        let all = self
            .each(FIRST_INDEXES)
            .chain([main])
            .chain(self.each("extra-index-url"));
        all.map(|address| {
            self.index(Setting {
                text: as_an_address(&address.text),
                ..address
            })
        })
        .collect()
    }

    /// Whether the first index that has a name decides, as in uv. pip takes the best version from any.
    pub fn stops_at_the_first_index(&self) -> bool {
        self.text("index-strategy").map_or_else(
            || self.text("extra-index-url").is_none(),
            |own| own != "unsafe-best-match",
        )
    }

    /// Pages and folders of files. As in pip, a folder that is not there is passed over.
    pub fn links(&self) -> Vec<Registry> {
        let page = |setting: Setting| {
            let url = Url::parse(&as_an_address(&setting.text)).ok()?;
            let is_absent =
                url.scheme() == "file" && !url.to_file_path().is_ok_and(|path| path.exists());
            let server = Registry::serving(&url);
            (!is_absent).then(|| {
                self.reached_as_set(Registry {
                    name: NAME.into(),
                    origin: setting.origin,
                    ..server
                })
            })
        };
        self.each("find-links").filter_map(page).collect()
    }

    /// How a file that an index lists is reached: with that index's login, if it is on the same server.
    pub fn server_of(&self, url: &Url) -> Result<Registry> {
        let own = self
            .indexes()?
            .into_iter()
            .chain(self.links())
            .find(|index| index.address.origin() == url.origin());
        Ok(own.unwrap_or_else(|| self.reached_as_set(Registry::serving(url))))
    }

    fn index(&self, address: Setting) -> Result<Registry> {
        Ok(self.reached_as_set(Registry::new(NAME, address)?))
    }

    fn reached_as_set(&self, mut index: Registry) -> Registry {
        let names = [Position::AfterHost, Position::AfterPort]
            .map(|end| &index.address[Position::BeforeHost..end]);
        let is_trusted = self
            .text("trusted-host")
            .unwrap_or_default()
            .split_whitespace()
            .any(|h| names.contains(&h));
        index.trust = if is_trusted {
            Trust::Any
        } else {
            self.text("cert").map(Trust::bundle).unwrap_or_default()
        };
        index.proxy = self.text("proxy").map(Into::into);
        index
    }

    /// The variables and mounts with which uv, in a sandbox, does as the user's pip would. They may hold credentials.
    pub fn for_uv(&self) -> Result<(BTreeMap<String, String>, Vec<Mount>)> {
        const AT: &str = "/buildmend/pip-certificates.pem";
        // At their own paths, folders of this machine could lie within the base, which is read-only.
        const LOCAL: &str = "/buildmend/local";
        let mut variables = self.variables("file:/dev/shm/")?;
        variables
            .values_mut()
            .for_each(|value| *value = value.replace("file:///", &format!("file://{LOCAL}/")));
        let local = self
            .indexes()?
            .into_iter()
            .chain(self.links())
            .filter(|index| index.address.scheme() == "file");
        let folders = local
            .filter_map(|index| Utf8PathBuf::try_from(index.address.to_file_path().ok()?).ok());
        let mut mounts: Vec<Mount> = folders
            .filter(|path| path.exists())
            .map(|path| Mount::read_only(&path, format!("{LOCAL}{path}")))
            .collect();
        if let Some(bundle) = self.bundle()? {
            mounts.push(Mount::read_only(bundle, AT));
            variables.insert("SSL_CERT_FILE".into(), AT.into());
        }
        Ok((variables, mounts))
    }

    /// The same outside a sandbox. `empty` is an index of the caller's that holds nothing.
    pub fn for_uv_on_this_machine(&self, empty: &Url) -> Result<BTreeMap<String, String>> {
        let mut variables = self.variables(empty.as_str())?;
        let bundle = self.bundle()?.or_else(programs::certificates);
        variables.extend(bundle.map(|bundle| ("SSL_CERT_FILE".into(), bundle.into())));
        Ok(variables)
    }

    fn bundle(&self) -> Result<Option<Utf8PathBuf>> {
        let Some(Trust::Bundle(bundle)) = self.text("cert").map(Trust::bundle) else {
            return Ok(None);
        };
        Ok(Some(bundle.canonicalize_utf8()?))
    }

    /// uv has no variable for doing without an index, so it then gets the `empty` one.
    fn variables(&self, empty: &str) -> Result<BTreeMap<String, String>> {
        let signed = |all: Vec<Registry>| {
            all.into_iter()
                .map(|index| String::from(index.address_with_login()))
        };
        let mut addresses: Vec<String> = signed(self.indexes()?).collect();
        let strategy = if self.stops_at_the_first_index() {
            "first-index"
        } else {
            "unsafe-best-match"
        };
        let proxies = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];
        let variables = [
            (
                "UV_DEFAULT_INDEX",
                addresses.pop().unwrap_or_else(|| empty.into()),
            ),
            ("UV_INDEX", addresses.join(" ")),
            ("UV_INDEX_STRATEGY", strategy.into()),
            (
                "UV_FIND_LINKS",
                signed(self.links()).collect::<Vec<_>>().join(","),
            ),
            (
                "UV_INSECURE_HOST",
                self.each("trusted-host")
                    .map(|host| host.text)
                    .collect::<Vec<_>>()
                    .join(" "),
            ),
            ("UV_OFFLINE", if is_offline() { "1" } else { "" }.into()),
        ];
        let all = variables
            .into_iter()
            .chain(proxies.map(|name| (name, self.text("proxy").unwrap_or_default().into())));
        Ok(all
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| (name.into(), value))
            .collect())
    }
}

/// Those that win come last.
fn places() -> Vec<Utf8PathBuf> {
    let named = path_from("PIP_CONFIG_FILE");
    if named.as_deref() == Some("/dev/null".into()) {
        return Vec::new();
    }
    let shared = Setting::of_variable("XDG_CONFIG_DIRS")
        .map_or_else(|| "/etc/xdg".into(), |folders| folders.text);
    let mut places: Vec<_> = shared
        .split(':')
        .map(|folder| Utf8Path::new(folder).join("pip/pip.conf"))
        .collect();
    places.push("/etc/pip.conf".into());
    if !named.as_deref().is_some_and(Utf8Path::is_file) {
        places.extend(
            [in_home(".pip/pip.conf"), in_config_folder("pip/pip.conf")]
                .into_iter()
                .flatten(),
        );
    }
    let active = path_from("VIRTUAL_ENV").or_else(|| path_from("CONDA_PREFIX"));
    places
        .into_iter()
        .chain(active.map(|prefix| prefix.join("pip.conf")))
        .chain(named)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_are_read_as_pip_reads_them() {
        let text = "[install]\r\nindex_url: https://ann:a;b@one.example/simple\r\n[global]\r\n; ours\r\n\
            index-url = https://lost.example\r\ntrusted-host = two.example:8443\r\nextra-index-url =\r\n\
            \x20   https://two.example:8443/s\r\n\thttps://three.example/s\r\n";
        let mut pip = PipConfig::default();
        pip.add_file("pip.conf".into(), text.into()).unwrap();
        let indexes = pip.indexes().unwrap();
        let read: Vec<_> = indexes
            .iter()
            .map(|index| (index.address.as_str(), index.trust == Trust::Any))
            .collect();
        assert_eq!(
            read,
            [
                ("https://one.example/simple/", false),
                ("https://two.example:8443/s/", true),
                ("https://three.example/s/", false)
            ]
        );
        assert_eq!(indexes[0].address_with_login().password(), Some("a%3Bb"));
    }
}
