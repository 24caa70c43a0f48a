//! pip's options that may stand on its command line and in a requirements file alike.

use buildmend_network::registries::{FIRST_INDEXES, IndexOptions};

const INDEXES: &str = "Indexes";

#[derive(Debug, Clone, Default, clap::Args)]
pub struct Selection {
    /// A name with any extras and versions, a folder, an archive, a wheel, or git+URL
    #[arg(value_name = "REQUIREMENT")]
    pub(crate) requirements: Vec<String>,
    /// Read a requirements file, a pylock.toml or a pyproject.toml; may be repeated
    #[arg(
        short = 'r',
        long = "requirement",
        alias = "requirements",
        value_name = "FILE"
    )]
    pub(crate) files: Vec<String>,
    /// Constrain versions with this file; may be repeated
    #[arg(
        short = 'c',
        long = "constraint",
        alias = "constraints",
        value_name = "FILE"
    )]
    pub(crate) constraints: Vec<String>,
    /// Install this project in editable mode: edits to its Python files take effect at once; may be repeated
    #[arg(short = 'e', long, value_name = "DIR")]
    pub(crate) editable: Vec<String>,
    /// Include this extra of each pyproject.toml given with -r; may be repeated
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) extra: Vec<String>,
    /// Include all extras of each pyproject.toml given with -r
    #[arg(long)]
    pub(crate) all_extras: bool,
    /// Build these packages from source, or :all:
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) no_binary: Vec<String>,
    /// Use only prebuilt wheels for these packages, or :all:
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub(crate) only_binary: Vec<String>,
    /// Allow pre-releases
    #[arg(long)]
    pub(crate) pre: bool,
    /// Require a hash for each package
    #[arg(long)]
    pub(crate) require_hashes: bool,
    #[command(flatten)]
    pub(crate) indexes: Indexes,
    /// The proxy for the indexes
    #[arg(long, value_name = "URL", help_heading = INDEXES)]
    pub(crate) proxy: Option<String>,
    /// The certificates to trust
    #[arg(long, value_name = "FILE", help_heading = INDEXES)]
    pub(crate) cert: Option<String>,
}

/// Where packages come from.
#[derive(Debug, Clone, Default, clap::Args)]
pub struct Indexes {
    /// The main index
    #[arg(short = 'i', long, alias = "default-index", value_name = "URL", help_heading = INDEXES)]
    pub(crate) index_url: Option<String>,
    /// An index that takes priority over the main one, as in uv; may be repeated
    #[arg(long, value_name = "URL", help_heading = INDEXES)]
    pub(crate) index: Vec<String>,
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
    #[arg(long, alias = "allow-insecure-host", value_name = "HOST", help_heading = INDEXES)]
    pub(crate) trusted_host: Vec<String>,
}

impl Selection {
    /// Takes over those of `later`'s options that name no requirement and no file.
    pub(crate) fn add_options(&mut self, later: &Self) {
        self.no_binary.extend_from_slice(&later.no_binary);
        self.only_binary.extend_from_slice(&later.only_binary);
        self.extra.extend_from_slice(&later.extra);
        self.all_extras |= later.all_extras;
        self.pre |= later.pre;
        self.require_hashes |= later.require_hashes;
        self.indexes.add(&later.indexes);
        self.proxy = later.proxy.clone().or(self.proxy.take());
        self.cert = later.cert.clone().or(self.cert.take());
    }

    pub(crate) fn index_options(&self) -> IndexOptions {
        let mut options = self.indexes.options();
        for (option, value) in [("proxy", &self.proxy), ("cert", &self.cert)] {
            if let Some(value) = value {
                options.replaced.push((option, value.clone()));
            }
        }
        options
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

impl Indexes {
    fn add(&mut self, later: &Self) {
        self.index_url = later.index_url.clone().or(self.index_url.take());
        self.index.extend_from_slice(&later.index);
        self.extra_index_url
            .extend_from_slice(&later.extra_index_url);
        self.find_links.extend_from_slice(&later.find_links);
        self.trusted_host.extend_from_slice(&later.trusted_host);
        self.no_index |= later.no_index;
    }

    pub(crate) fn options(&self) -> IndexOptions {
        let mut options = IndexOptions::default();
        if let Some(address) = &self.index_url {
            options.replaced.push(("index-url", address.clone()));
        }
        if self.no_index {
            options.replaced.push(("no-index", "true".into()));
        }
        for (option, values) in [
            (FIRST_INDEXES, &self.index),
            ("extra-index-url", &self.extra_index_url),
            ("find-links", &self.find_links),
            ("trusted-host", &self.trusted_host),
        ] {
            options
                .added
                .extend(values.iter().map(|value| (option, value.clone())));
        }
        options
    }

    /// The same on uv's command line.
    pub(crate) fn for_uv(&self) -> Vec<String> {
        let mut arguments = Vec::new();
        for (option, values) in [
            ("default-index", self.index_url.as_slice()),
            ("index", &self.index),
            ("extra-index-url", &self.extra_index_url),
            ("find-links", &self.find_links),
            ("allow-insecure-host", &self.trusted_host),
        ] {
            arguments.extend(values.iter().map(|value| format!("--{option}={value}")));
        }
        if self.no_index {
            arguments.push("--no-index".into());
        }
        arguments
    }
}
