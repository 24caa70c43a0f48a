//! Python's indexes as the user's pip or uv reaches them.

use std::collections::BTreeMap;

use buildmend_model::Result;
use buildmend_sandbox::Mount;
use camino::{Utf8Path, Utf8PathBuf};
use configparser::ini::Ini;
use url::Position;

use super::{
    PYTHON_INDEX, Registry, Setting, Trust, in_config_folder, in_home, is_offline, path_from, read_settings, unreadable,
};

const NAME: &str = "the Python index";

/// pip's options by their long names, from its files and then its variables.
#[derive(Default)]
pub struct PipConfig(BTreeMap<String, Setting>);

impl PipConfig {
    pub fn read() -> Result<Self> {
        let mut pip = Self::default();
        for path in places() {
            pip.add_file(&path, read_settings(&path).unwrap_or_default())?;
        }
        for (option, variables) in [
            ("index-url", &["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"][..]),
            ("extra-index-url", &["UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"]),
            ("trusted-host", &["UV_INSECURE_HOST", "PIP_TRUSTED_HOST"]),
            ("proxy", &["PIP_PROXY"]),
            ("cert", &["PIP_CERT"]),
        ] {
            pip.0.extend(variables.iter().find_map(|name| Setting::of_variable(name)).map(|set| (option.into(), set)));
        }
        Ok(pip)
    }

    fn add_file(&mut self, path: &Utf8Path, text: String) -> Result<()> {
        let mut ini = Ini::new();
        ini.set_multiline(true);
        // A password may hold `#` or `;`.
        ini.set_inline_comment_symbols(Some(&[]));
        ini.read(text).map_err(|why| unreadable(path, &why))?;
        for (option, value) in ["global", "install"].iter().filter_map(|name| ini.get_map_ref().get(*name)).flatten() {
            let value = value.as_deref().map(str::trim).filter(|text| !text.is_empty());
            self.0.extend(value.map(|text| (option.replace('_', "-"), Setting::new(text, path.as_str()))));
        }
        Ok(())
    }

    fn text(&self, option: &str) -> Option<&str> {
        self.0.get(option).map(|setting| setting.text.as_str())
    }

    /// The main index, and then the extra ones.
    pub fn indexes(&self) -> Result<Vec<Registry>> {
        let main = self.0.get("index-url").cloned().unwrap_or_else(|| Setting::by_default(PYTHON_INDEX));
        let extra = self
            .0
            .get("extra-index-url")
            .into_iter()
            .flat_map(|extra| extra.text.split_whitespace().map(|address| Setting::new(address, &extra.origin)));
        std::iter::once(main).chain(extra).map(|address| self.index(address)).collect()
    }

    fn index(&self, address: Setting) -> Result<Registry> {
        let mut index = Registry::new(NAME, address)?;
        let names = [Position::AfterHost, Position::AfterPort].map(|end| &index.address[Position::BeforeHost..end]);
        let is_trusted = self.text("trusted-host").unwrap_or_default().split_whitespace().any(|h| names.contains(&h));
        index.trust = if is_trusted { Trust::Any } else { self.text("cert").map(Trust::bundle).unwrap_or_default() };
        index.proxy = self.text("proxy").map(Into::into);
        Ok(index)
    }

    /// The variables and mounts with which uv does as the user's pip would. They may hold credentials.
    pub fn for_uv(&self) -> Result<(BTreeMap<String, String>, Vec<Mount>)> {
        let mut mounts = Vec::new();
        let mut addresses = self.indexes()?.into_iter().map(|index| String::from(index.address_with_login()));
        let mut variables = vec![("UV_DEFAULT_INDEX", addresses.next().unwrap_or_default())];
        if addresses.len() > 0 {
            variables.push(("UV_INDEX", addresses.collect::<Vec<_>>().join(" ")));
            // pip takes the best version from any index, where uv stops at the first that has the name.
            variables.push(("UV_INDEX_STRATEGY", "unsafe-best-match".into()));
        }
        if let Some(hosts) = self.text("trusted-host") {
            variables.push(("UV_INSECURE_HOST", hosts.split_whitespace().collect::<Vec<_>>().join(" ")));
        }
        if let Some(proxy) = self.text("proxy") {
            variables.extend(["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|n| (n, proxy.into())));
        }
        if let Some(Trust::Bundle(bundle)) = self.text("cert").map(Trust::bundle) {
            const AT: &str = "/buildmend/pip-certificates.pem";
            mounts.push(Mount::read_only(bundle.canonicalize_utf8()?, AT));
            variables.push(("SSL_CERT_FILE", AT.into()));
        }
        variables.extend(is_offline().then(|| ("UV_OFFLINE", "1".into())));
        Ok((variables.into_iter().map(|(name, value)| (name.into(), value)).collect(), mounts))
    }
}

/// Those that win come last.
fn places() -> Vec<Utf8PathBuf> {
    let named = path_from("PIP_CONFIG_FILE");
    if named.as_deref() == Some("/dev/null".into()) {
        return Vec::new();
    }
    let shared = Setting::of_variable("XDG_CONFIG_DIRS").map_or_else(|| "/etc/xdg".into(), |folders| folders.text);
    let mut places: Vec<_> = shared.split(':').map(|folder| Utf8Path::new(folder).join("pip/pip.conf")).collect();
    places.push("/etc/pip.conf".into());
    if !named.as_deref().is_some_and(Utf8Path::is_file) {
        places.extend([in_home(".pip/pip.conf"), in_config_folder("pip/pip.conf")].into_iter().flatten());
    }
    let active = path_from("VIRTUAL_ENV").or_else(|| path_from("CONDA_PREFIX"));
    places.into_iter().chain(active.map(|prefix| prefix.join("pip.conf"))).chain(named).collect()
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
        let read: Vec<_> = indexes.iter().map(|index| (index.address.as_str(), index.trust == Trust::Any)).collect();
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
