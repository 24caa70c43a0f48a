//! The certificates with which the proxy stands in for HTTPS servers. Their key is made for one build, which alone trusts it.

use std::io;
use std::sync::Arc;

use camino::Utf8Path;
use rcgen::{
    BasicConstraints, CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose,
};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;

pub(crate) struct Authority {
    issuer: Issuer<'static, KeyPair>,
    /// Its own certificate.
    pub(crate) pem: String,
}

impl Authority {
    /// With the key in `file`, which is made if need be.
    pub(crate) fn kept_in(file: &Utf8Path) -> io::Result<Self> {
        if !file.exists() {
            fs_err::write(
                file,
                KeyPair::generate()
                    .map_err(io::Error::other)?
                    .serialize_der(),
            )?;
        }
        let key = KeyPair::try_from(fs_err::read(file)?).map_err(io::Error::other)?;
        let mut params = CertificateParams::default();
        params
            .distinguished_name
            .push(DnType::CommonName, "buildmend, for one build");
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        let pem = params.self_signed(&key).map_err(io::Error::other)?.pem();
        Ok(Self {
            issuer: Issuer::new(params, key),
            pem,
        })
    }

    pub(crate) fn server_for(&self, host: &str) -> io::Result<Arc<ServerConfig>> {
        let mut params = CertificateParams::new([host.trim_matches(['[', ']']).to_owned()])
            .map_err(io::Error::other)?;
        params
            .distinguished_name
            .push(DnType::CommonName, "buildmend's proxy");
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        // Python insists on it.
        params.use_authority_key_identifier_extension = true;
        let key = KeyPair::generate().map_err(io::Error::other)?;
        let chain = vec![
            params
                .signed_by(&key, &self.issuer)
                .map_err(io::Error::other)?
                .into(),
        ];
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let config = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .and_then(|config| {
                config
                    .with_no_client_auth()
                    .with_single_cert(chain, PrivatePkcs8KeyDer::from(key.serialize_der()).into())
            });
        config.map(Arc::new).map_err(io::Error::other)
    }
}
