//! Tells from a file's folders whose code it is.

use crate::Origin;

pub(super) fn of(file: &str) -> Origin {
    const DEPENDENCY_FOLDERS: &[&str] = &[
        "/registry/src/",
        "/git/checkouts/",
        "/site-packages/",
        "/dist-packages/",
        "/node_modules/",
        "/third_party/",
        "/third-party/",
        "/3rdparty/",
        "/vendor/",
        "-vendor",
        "/external/",
        "/_deps/",
        "/subprojects/",
        "/pkg/mod/",
        "/gems/",
        "/pip-install-",
        "/pip-build-env-",
        "/.conan",
        "/vcpkg",
        "/sdists-v",
    ];
    const SYSTEM_FOLDERS: &[&str] = &[
        "/usr/include/",
        "/usr/lib",
        "/usr/share/",
        "/lib/python3",
        "/<frozen ",
        "/usr/local/include/",
        "/usr/local/cuda",
        "/opt/rocm",
        "/opt/cuda",
        "/nix/store/",
        "/rustc/",
        "/Program Files",
        "/Xcode",
        "/CommandLineTools/",
    ];
    let file = format!("/{}", file.replace('\\', "/"));
    let is_under = |folders: &[&str]| folders.iter().any(|folder| file.contains(folder));
    match (
        is_under(DEPENDENCY_FOLDERS),
        is_under(SYSTEM_FOLDERS) || file.starts_with("//buildmend/"),
    ) {
        (true, _) => Origin::Dependency,
        (_, true) => Origin::System,
        _ => Origin::Project,
    }
}
