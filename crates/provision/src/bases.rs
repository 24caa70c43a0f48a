//! Makes or unpacks the base that a request names.

use buildmend_model::{Base, Error, Result, SandboxKind};

use crate::base::Root;
use crate::{Provisioner, debian, image, oci};

pub(crate) fn open(provisioner: &Provisioner, base: &Base) -> Result<Root> {
    provisioner.home.folder("")?;
    if *base != Base::Host && provisioner.sandbox()?.kind() == SandboxKind::Landlock {
        return Err(Error::input(
            format!(
                "the base {base} needs mounts, which need user namespaces, and builds here are sandboxed by Landlock"
            ),
            "use --base host, which in a container is the container's own system; or allow user namespaces",
        ));
    }
    let (folder, sha256) = match base {
        Base::Host => ("/".into(), None),
        Base::Debian(suite) => (debian::bootstrap(provisioner, suite)?, None),
        Base::Root(path) => {
            image::open(provisioner, path).map(|(folder, hash)| (folder, Some(hash)))?
        }
        Base::Oci(_) => {
            oci::open(provisioner, base).map(|(folder, digest)| (folder, Some(digest)))?
        }
    };
    Root::at(provisioner, base, folder, sha256)
}
