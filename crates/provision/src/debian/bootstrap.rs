//! Makes a minimal Debian root, once, with mmdebstrap.

use buildmend_host::{archive, cache, files, programs};
use buildmend_model::{Error, Event, Result};
use buildmend_network::registries::{self, DebianMirror};
use camino::{Utf8Path, Utf8PathBuf};

use super::{Apt, fakeroot};
use crate::base::Root;
use crate::{Provisioner, Spec, layout};

const PACKAGES: &str = "build-essential,python3-dev,ca-certificates";
const KEYRING: &str = "usr/share/keyrings/debian-archive-keyring.gpg";
const OTHER_WAY: &str =
    "or export a Debian image with `docker export` and pass it as --base root:FILE";

pub(crate) fn bootstrap(provisioner: &Provisioner, suite: &str) -> Result<Utf8PathBuf> {
    let reporter = &provisioner.reporter;
    let root = provisioner
        .home
        .folder("bases")?
        .join(format!("debian-{suite}"));
    cache::keep(&root, reporter, |partial| {
        registries::need_network(&format!("the base debian:{suite}"))?;
        let ((mmdebstrap, keyring), mirror) = (tools(provisioner)?, DebianMirror::read()?);
        let sources = mirror.private_sources(suite, partial)?;
        reporter.send(Event::Notice(&format!(
            "making the base debian:{suite}, which takes a minute or two and is done once"
        )));
        reporter.send(Event::Working("running mmdebstrap"));
        let image = partial.join("image.tar");
        let mut command = fakeroot::command(&mmdebstrap);
        command.env(
            "PATH",
            format!(
                "{}:{}",
                mmdebstrap.parent().unwrap_or(&mmdebstrap),
                layout::BASE_PATH
            ),
        );
        // Its /dev/pts would have to belong to another user.
        command.args([
            "--mode=root",
            "--skip=chroot/mount",
            "--variant=apt",
            "--format=tar",
            "--include",
            PACKAGES,
        ]);
        command
            .args(["--dpkgopt=force-unsafe-io", "--keyring"])
            .arg(keyring);
        command
            .arg(suite)
            .arg(&image)
            .arg(sources.path())
            .envs(registries::apt_proxies())
            .current_dir("/");
        fakeroot::run(&mut command, reporter)?.map_err(|log| failure(suite, &log))?;
        archive::unpack(&image, partial, reporter)?;
        // mmdebstrap keeps a copy of the sources that it was given, with their logins.
        files::empty_folder(&partial.join("etc/apt/sources.list.d"))?;
        files::write_whole(&partial.join("etc/apt/sources.list"), mirror.sources(suite))?;
        Ok(fs_err::remove_file(image)?)
    })?;
    Ok(root)
}

/// mmdebstrap and Debian's keys: this machine's, or else unpacked from its own archive.
fn tools(provisioner: &Provisioner) -> Result<(Utf8PathBuf, Utf8PathBuf)> {
    let host_keyring = Some(Utf8Path::new("/").join(KEYRING)).filter(|keyring| keyring.is_file());
    let installed = programs::find("mmdebstrap");
    if let (Some(mmdebstrap), Some(keyring)) = (&installed, &host_keyring) {
        return Ok((mmdebstrap.clone(), keyring.clone()));
    }
    let lacking = |why: &str| {
        let hint = format!("install mmdebstrap and debian-archive-keyring, {OTHER_WAY}");
        Error::machine(
            format!("a Debian base needs mmdebstrap, which this machine lacks: {why}"),
            hint,
        )
    };
    let host = Root::host(provisioner)?;
    let apt =
        Apt::of(provisioner, &host).ok_or_else(|| lacking("it has no apt to fetch it with"))?;
    let wanted = ["mmdebstrap", "debian-archive-keyring"].map(|name| Spec::new(name, ""));
    let unpacked = apt.overlay(&apt.resolve(&wanted)?.map_err(|why| lacking(&why))?)?;
    Ok((
        installed.unwrap_or_else(|| unpacked.join("usr/bin/mmdebstrap")),
        host_keyring.unwrap_or_else(|| unpacked.join(KEYRING)),
    ))
}

fn failure(suite: &str, log: &str) -> Error {
    let log = buildmend_model::mask_secrets(log);
    let complaints: Vec<&str> = log
        .lines()
        .filter(|line| line.starts_with("E:") || line.starts_with("Err:"))
        .take(3)
        .collect();
    let why = if complaints.is_empty() {
        log.lines().last().unwrap_or_default().to_owned()
    } else {
        complaints.join("; ")
    };
    if log.contains("Failed to fetch") {
        return Error::unreachable("Debian's archive", &why);
    }
    let hint = format!(
        "install mmdebstrap with all that it needs, and leave 1 GB free in TMPDIR; {OTHER_WAY}"
    );
    Error::machine(
        format!("mmdebstrap cannot make debian:{suite}: {why}"),
        hint,
    )
}
