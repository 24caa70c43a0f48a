//! The certificates with which the proxy stands in for HTTPS servers. Their key is made for one build, and is never stored.

use std::io;
use std::sync::Arc;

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
    pub(crate) fn new() -> io::Result<Self> {
        let (mut params, key) = (
            CertificateParams::default(),
            KeyPair::generate().map_err(io::Error::other)?,
        );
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
