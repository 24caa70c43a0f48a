//! pip's options that may stand on its command line and in a requirements file alike.

use buildmend_network::registries::IndexOptions;

const INDEXES: &str = "Indexes";

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// A name with any extras and versions, a folder, an archive, a wheel, or git+URL
    #[arg(value_name = "REQUIREMENT")]
    pub(crate) requirements: Vec<String>,
    /// Take the requirements in this file; may be repeated
    #[arg(short = 'r', long = "requirement", value_name = "FILE")]
    pub(crate) files: Vec<String>,
    /// Hold versions to those in this file; may be repeated
    #[arg(short = 'c', long = "constraint", value_name = "FILE")]
    pub(crate) constraints: Vec<String>,
    #[arg(short = 'e', long, hide = true)]
    pub(crate) editable: Vec<String>,
    /// Build these packages from source, or :all:
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) no_binary: Vec<String>,
    /// Take only ready wheels of these packages, or of :all:
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) only_binary: Vec<String>,
    /// Take pre-releases too
    #[arg(long)]
    pub(crate) pre: bool,
    /// Require a hash for each package
    #[arg(long)]
    pub(crate) require_hashes: bool,
    /// The main index
    #[arg(short = 'i', long, value_name = "URL", help_heading = INDEXES)]
    pub(crate) index_url: Option<String>,
    /// Another index; may be repeated
    #[arg(long, value_name = "URL", help_heading = INDEXES)]
    pub(crate) extra_index_url: Vec<String>,
    /// A folder or a page with wheels and sdists; may be repeated
    #[arg(short = 'f', long, value_name = "DIR|URL", help_heading = INDEXES)]
    pub(crate) find_links: Vec<String>,
    /// Look only at --find-links
    #[arg(long, help_heading = INDEXES)]
    pub(crate) no_index: bool,
    /// Accept any certificate from this host; may be repeated
    #[arg(long, value_name = "HOST", help_heading = INDEXES)]
    pub(crate) trusted_host: Vec<String>,
    /// The proxy for the indexes
    #[arg(long, value_name = "URL", help_heading = INDEXES)]
    pub(crate) proxy: Option<String>,
    /// The certificates to trust
    #[arg(long, value_name = "FILE", help_heading = INDEXES)]
    pub(crate) cert: Option<String>,
}

impl Selection {
    /// Takes over those of `later`'s options that name no requirement and no file.
    pub(crate) fn add_options(&mut self, later: &Self) {
        self.no_binary.extend_from_slice(&later.no_binary);
        self.only_binary.extend_from_slice(&later.only_binary);
        self.extra_index_url
            .extend_from_slice(&later.extra_index_url);
        self.find_links.extend_from_slice(&later.find_links);
        self.trusted_host.extend_from_slice(&later.trusted_host);
        self.pre |= later.pre;
        self.require_hashes |= later.require_hashes;
        self.no_index |= later.no_index;
        self.index_url = later.index_url.clone().or(self.index_url.take());
        self.proxy = later.proxy.clone().or(self.proxy.take());
        self.cert = later.cert.clone().or(self.cert.take());
    }

    pub(crate) fn index_options(&self) -> IndexOptions {
        let replaced = [
            ("index-url", &self.index_url),
            ("proxy", &self.proxy),
            ("cert", &self.cert),
        ];
        let replaced = replaced
            .into_iter()
            .filter_map(|(option, value)| Some((option, value.clone()?)));
        let added = [
            ("extra-index-url", &self.extra_index_url),
            ("find-links", &self.find_links),
            ("trusted-host", &self.trusted_host),
        ];
        IndexOptions {
            replaced: replaced
                .chain(self.no_index.then(|| ("no-index", "true".into())))
                .collect(),
            added: added
                .into_iter()
                .flat_map(|(option, all)| all.iter().map(move |one| (option, one.clone())))
                .collect(),
        }
    }

    /// uv's arguments for which files may be chosen.
    pub(crate) fn formats(&self) -> Vec<String> {
        let no_binary = self
            .no_binary
            .iter()
            .map(|name| format!("--no-binary={name}"));
        let only_binary = self
            .only_binary
            .iter()
            .map(|name| format!("--only-binary={name}"));
        no_binary.chain(only_binary).collect()
    }
}
