//! Whether the home can be written, has room, and is on a disk that suits it.

use buildmend_model::Result;
use buildmend_provision::Home;
use rustix::fs::statfs;

use super::{Check, Status};

/// Room for a base, a pinned compiler and CUDA.
const ENOUGH: u64 = 10_000_000_000;

/// The magic numbers of file systems that several machines share.
const SHARED: [(u32, &str); 7] = [
    (0x6969, "NFS"),
    (0x0BD0_0BD0, "Lustre"),
    (0x4750_4653, "GPFS"),
    (0x1983_0326, "BeeGFS"),
    (0x00C3_6400, "Ceph"),
    (0xFF53_4D42, "SMB"),
    (0xFE53_4D42, "SMB"),
];

pub(super) fn checks(home: &Home) -> Result<Vec<Check>> {
    let path = home.path();
    let written = home
        .folder("tmp")
        .and_then(|folder| Ok(tempfile::tempfile_in(folder)?));
    if let Err(error) = written {
        return Ok(vec![Check::of("home", Status::Failed, Err(error))?]);
    }
    let kind = statfs(path.as_std_path())
        .map_err(std::io::Error::from)?
        .f_type;
    Ok(vec![place(path.as_str(), kind as u32), free(home.room()?)])
}

fn place(path: &str, kind: u32) -> Check {
    match SHARED.iter().find(|(magic, _)| *magic == kind) {
        None => Check::ok("home", path),
        Some((_, name)) => Check::warning(
            "home",
            format!(
                "{path} is on {name}, where overlays do not work and only one machine may use the store"
            ),
            "set BUILDMEND_HOME to a folder on a local disk, such as /var/tmp/$USER/buildmend",
        ),
    }
}

fn free(bytes: u64) -> Check {
    let detail = format!("{:.1} GB free", bytes as f64 / 1e9);
    if bytes >= ENOUGH {
        return Check::ok("disk", detail);
    }
    Check::warning(
        "disk",
        format!("{detail}, and one toolchain takes about 2 GB"),
        "run `buildmend gc`, or set BUILDMEND_HOME to a larger disk",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_or_a_small_disk_gets_a_remedy() {
        let (nfs, ext4) = (place("/home/ann", 0x6969), place("/home/ann", 0xEF53));
        assert!(nfs.detail.contains("on NFS") && nfs.remedy.is_some() && ext4.status == Status::Ok);
        assert_eq!(
            [free(ENOUGH - 1).status, free(ENOUGH).status],
            [Status::Warning, Status::Ok]
        );
    }
}
