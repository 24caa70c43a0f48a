//! Taking a fix along: `env`, `shell`, `export` and locks.

use std::path::Path;

use crate::repair::app_that_wants_cuda_h;
use crate::support::{BOOKWORM, Place, downloads, each, id, run};

const ODD: &str = r#"it's a "$(touch planted)" `touch planted` ${{ secrets.X }} \ !x"#;

/// A project that needs one package from Debian and one from conda-forge.
fn needy(place: &Place) -> &Place {
    let source = "#include <dotconf.h>\n#include <cuda_profiler_api.h>\nint main(int n, char **w) { if (n > 1) dotconf_cleanup(0); }\n";
    place.write(&[
        ("needy/Makefile", "all:\n\tcc main.c -ldotconf && ./a.out\n"),
        ("needy/main.c", source),
    ])
}

#[test]
fn after_env_a_plain_build_passes_in_the_users_own_shell() {
    needs_namespaces!();
    let place = Place::new();
    let record = needy(&place).build(&["needy", BOOKWORM]).passed();
    place.shell("make -C needy").exits(2);
    let ran = place.shell(&format!(
        r#"eval "$("$BUILDMEND" env {})"; make -C needy"#,
        id(&record)
    ));
    // Debian's libraries work from a prefix only on their own release. Elsewhere the user is told what to install.
    if std::fs::read_to_string("/etc/os-release")
        .unwrap()
        .contains("bookworm")
    {
        ran.exits(0);
    } else {
        assert!(ran.stderr.contains("sudo apt-get install libdotconf-dev"));
    }
}

#[test]
fn env_names_the_package_that_cannot_work_from_a_prefix() {
    needs_namespaces!();
    let place = Place::new();
    let record = place
        .script_project("grammar", "bison --version")
        .build(&["grammar", BOOKWORM, "--no-cache"])
        .passed();
    assert!(
        place
            .run(&["env", id(&record)])
            .exits(0)
            .stderr
            .contains("sudo apt-get install bison")
    );
}

#[test]
fn an_export_keeps_the_gpus_and_the_folder_that_the_build_had() {
    let place = Place::new();
    let recipe = "source.location = 'all'\nsource.subdirectory = 'one part'";
    place
        .script_project("all/one part", "")
        .write(&[("part.toml", recipe)]);
    let record = place
        .build(&["part.toml", "--no-cache", "--cuda-arch=80,90a"])
        .passed();
    let dockerfile = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0)
        .stdout;
    for line in [
        r#"ENV TORCH_CUDA_ARCH_LIST="8.0;9.0a""#,
        r#"RUN cd "/src/one part" && make"#,
    ] {
        assert!(dockerfile.contains(line), "{dockerfile}");
    }
}

#[test]
fn shell_opens_the_sandbox_where_the_build_stopped() {
    let place = Place::new();
    let failed = place
        .script_project("half", "echo so far >progress; exit 1")
        .build(&["half", "--no-cache", "--env=MINE=1"])
        .failed();
    assert_eq!(
        place
            .run(&[
                "shell",
                id(&failed),
                "--",
                "sh",
                "-c",
                "cat progress; echo $MINE $PWD"
            ])
            .exits(0)
            .stdout,
        "so far\n1 /build/src\n"
    );
    let passed = place
        .script_project("whole", "echo done >progress")
        .build(&["whole", "--no-cache"])
        .passed();
    assert_eq!(
        place
            .shell(&format!(
                r#"echo 'cat progress' | "$BUILDMEND" shell {}"#,
                id(&passed)
            ))
            .exits(0)
            .stdout,
        "done\n"
    );
}

#[test]
fn a_lock_replays_in_an_empty_home_and_names_a_package_that_is_gone() {
    let place = Place::new();
    let record = app_that_wants_cuda_h(&place).build(&["app"]).passed();
    let lock = place
        .run(&["export", id(&record), "--as=lock"])
        .exits(0)
        .stdout;

    let elsewhere = Place::with_empty_home();
    let driver = record["packages"]
        .as_array()
        .unwrap()
        .iter()
        .find(|package| package["name"] == "cuda-version")
        .unwrap();
    let file = driver["file"].as_str().unwrap();
    let dropped = lock.replace(file, &file.replace(".conda", "0.conda"));
    let altered = lock.replace(driver["sha256"].as_str().unwrap(), &"0".repeat(64));
    let nosy = lock.replace(
        "\"toolchains\": []",
        "\"toolchains\": [], \"mounts\": [\"/etc\"]",
    );
    elsewhere.write(&[
        ("good.lock", &lock),
        ("dropped.lock", &dropped),
        ("altered.lock", &altered),
        ("nosy.lock", &nosy),
        ("cut.lock", &lock[..200]),
    ]);
    for (name, code, words) in [
        ("dropped.lock", 3, "cannot get cuda-version"),
        ("altered.lock", 3, "cannot get cuda-version"),
        ("nosy.lock", 2, "--allow-local-paths"),
        ("cut.lock", 2, "is not a usable lock"),
    ] {
        elsewhere
            .run(&["replay", name, "--json"])
            .refused(code, words);
    }
    let replayed = elsewhere.run(&["replay", "good.lock", "--json"]).passed();
    assert_eq!(
        (each(&replayed["rounds"], "outcome"), &replayed["packages"]),
        (vec!["passed"], &record["packages"])
    );

    place.write(&[("app/src/lib.rs", "// changed")]);
    elsewhere
        .run(&["replay", "good.lock", "--json"])
        .refused(2, "--source");
    elsewhere
        .run(&[
            "replay",
            "good.lock",
            "--json",
            "--source",
            place.path("app").to_str().unwrap(),
        ])
        .passed();
}

#[test]
fn the_exported_script_makes_a_plain_build_pass_in_a_fresh_debian_root() {
    needs_namespaces!();
    let place = Place::new();
    let record = needy(&place).build(&["needy", BOOKWORM]).passed();
    place.write(&[(
        "fixes.sh",
        &place
            .run(&["export", id(&record), "--as=sh", "--exact"])
            .exits(0)
            .stdout,
    )]);
    let (debian, bwrap) = (
        downloads().join("bases/debian-bookworm"),
        place.tools(&["bubblewrap"]).join("bwrap"),
    );
    place
        .shell(&format!(
            "cp -a '{}' root; cp -r needy fixes.sh root/srv; cp -L /etc/resolv.conf /etc/hosts root/etc",
            debian.display()
        ))
        .exits(0);
    // The root has one user, so apt cannot become another. It trusts what this machine trusts.
    place.write(&[(
        "root/etc/apt/apt.conf.d/one-user",
        "APT::Sandbox::User \"root\";\n",
    )]);
    place.shell("mkdir -p root/usr/local/share/ca-certificates; cp /etc/ssl/certs/ca-certificates.crt root/usr/local/share/ca-certificates/host.crt; cp /etc/ssl/certs/ca-certificates.crt root/etc/ssl/certs").exits(0);
    let inside = |script: &str| {
        let mut command = place.process(&bwrap);
        command.args([
            "--unshare-user",
            "--uid",
            "0",
            "--gid",
            "0",
            "--bind",
            "root",
            "/",
            "--dev",
            "/dev",
            "--bind",
            "/proc",
            "/proc",
            "--chdir",
            "/srv",
        ]);
        command.args([
            "--clearenv",
            "--setenv",
            "HOME",
            "/root",
            "--setenv",
            "PATH",
            "/usr/sbin:/usr/bin",
        ]);
        run(command.args([
            "--setenv",
            "SSL_CERT_FILE",
            "/etc/ssl/certs/ca-certificates.crt",
            "--setenv",
            "MAMBA_SSL_VERIFY",
            "/etc/ssl/certs/ca-certificates.crt",
            "sh",
            "-c",
            script,
        ]))
    };
    inside("make -C needy").exits(2);
    inside(". ./fixes.sh && make -C needy").exits(0);
}

#[test]
fn every_export_passes_its_linter_and_keeps_odd_text_as_text() {
    needs_namespaces!();
    let place = Place::new();
    let bin = place.tools(&[
        "shellcheck",
        "actionlint",
        "fish",
        "zsh",
        "python",
        "pyyaml",
    ]);
    let path = format!("{}:/usr/bin:/bin", bin.display());
    let with_tools = |script: &str| {
        run(place
            .process("bash")
            .args(["-ec", script])
            .env("PATH", &path)
            .env("FIXES_DIR", place.path("done")))
        .exits(0)
        .stdout
    };
    needy(&place).shell("mv needy \"$(printf '%s\\n%s' \"$(cat <<'END'\n`touch planted` ${{ x }} \"it's\"\nEND\n)\" 'RUN touch planted')\"; ln -s \\`* odd").exits(0);
    let record = place
        .build(&[
            "odd",
            BOOKWORM,
            "--env",
            &format!("ODD={ODD}"),
            "--",
            &format!("WORDS={}", ODD.replace('$', "$$")),
        ])
        .passed();
    for (format, file) in [
        ("sh", "fixes.sh"),
        ("github-actions", "workflow.yml"),
        ("dockerfile", "Dockerfile"),
        ("conda", "environment.yml"),
    ] {
        place.write(&[(
            file,
            &place
                .run(&["export", id(&record), "--as", format])
                .exits(0)
                .stdout,
        )]);
    }
    with_tools("shellcheck fixes.sh; actionlint workflow.yml");

    let read_back = |script: &str| assert_eq!(with_tools(script), ODD, "{script}");
    place.write(&[("done/installed", "")]);
    read_back(r#". ./fixes.sh; printf %s "$ODD""#);
    read_back(
        r#"python -c 'import yaml; print(yaml.safe_load(open("environment.yml"))["variables"]["ODD"], end="")'"#,
    );
    let last_command = r#"python -c 'import yaml; run = yaml.safe_load(open("workflow.yml"))["jobs"]["build"]["steps"][0]["run"]; print(run[run.rindex("printf"):])'"#;
    read_back(&format!(
        r#"fixes_dir=x GITHUB_ENV=github.env; eval "$({last_command})"; sed -n 's/^ODD=//p' github.env | tr -d '\n'"#
    ));
    for shell in ["bash", "zsh", "fish"] {
        place.write(&[(
            "lines",
            &(place
                .run(&["env", id(&record), "--shell", shell])
                .exits(0)
                .stdout
                + "printf %s \"$ODD\""),
        )]);
        read_back(&format!("{shell} lines"));
    }

    let read = |name: &str| std::fs::read_to_string(place.path(name)).unwrap();
    let (dockerfile, workflow) = (read("Dockerfile"), read("workflow.yml"));
    assert!(!dockerfile.contains("\nRUN touch") && !workflow.contains("${{"));
    assert!(
        workflow.find(" git").unwrap() < workflow.find("actions/checkout").unwrap()
            && workflow.contains("submodules")
    );
    assert!(dockerfile.contains(
        r#"ENV ODD="it's a \"\$(touch planted)\" `touch planted` \${{ secrets.X }} \\ !x""#
    ));
    assert!(!Path::new(&place.path("planted")).exists());
}

#[test]
fn an_export_runs_the_targets_that_the_build_came_to_run() {
    let place = Place::new();
    place.make_project(
        "p",
        "help:\n\t@echo\nall: main\ntests:\n\t./main",
        "int main(void) {}",
    );
    let record = place.build(&["p", "--no-cache", "--mode=test"]).passed();
    let dockerfile = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0)
        .stdout;
    assert!(
        dockerfile.ends_with("RUN make all\nRUN make tests\n"),
        "{dockerfile}"
    );
}

/// Builds the Dockerfile in each folder with buildah, on an image of the minimal Debian that builds have.
fn build_images(place: &Place, folders: &str) -> String {
    let (debian, bin) = (
        downloads().join("bases/debian-bookworm"),
        place.tools(&["buildah", "netavark"]),
    );
    place.write(&[
        (
            "policy.json",
            r#"{"default": [{"type": "insecureAcceptAnything"}]}"#,
        ),
        ("apt.conf", "APT::Sandbox::User \"root\";"),
    ]);
    place.write(&[(
        "containers.conf",
        &format!(
            "engine.helper_binaries_dir = [{:?}]",
            bin.join("../lib/podman")
        ),
    )]);
    let script = format!(
        r#"store=$(mktemp -d); trap 'chmod -R u+w "$store"; rm -rf "$store"' EXIT; export CONTAINERS_CONF=$PWD/containers.conf
        buildah() {{ '{}/buildah' --root "$store/images" --runroot "$store/run" --storage-driver vfs --log-level error "$@"; }}
        policy='--signature-policy policy.json'; base=$(buildah from scratch); bundle=/etc/ssl/certs/ca-certificates.crt
        cp -a '{}'/. "$(buildah mount $base)"; buildah add --quiet $base apt.conf /etc/apt/apt.conf.d/one-user
        buildah add --quiet $base $bundle /srv/trusted.pem
        buildah config --env PATH=/usr/local/bin:/usr/sbin:/usr/bin --env SSL_CERT_FILE=/srv/trusted.pem \
            --env CURL_CA_BUNDLE=/srv/trusted.pem --env MAMBA_SSL_VERIFY=/srv/trusted.pem $base
        buildah commit $policy --quiet --rm --disable-compression $base debian:12
        for folder in {folders}; do buildah build $policy --isolation chroot --pull=never --ulimit nofile=1024:1024 --ulimit nproc=4096:4096 $folder; done"#,
        bin.display(),
        debian.display()
    );
    place.shell(&script).exits(0).stdout
}

#[test]
fn an_exported_dockerfile_is_short_and_builds_and_tests_with_a_recipes_patch_and_commands() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(two C)\nadd_executable(two main.c)\n\
        target_link_libraries(two dotconf confuse)\nenable_testing()\nadd_test(runs two)\n";
    let source = "#include <confuse.h>\n#include <dotconf.h>\n#include \"made.h\"\nint main(void) { return 1; }\n";
    let patch = "--- a/main.c\n+++ b/main.c\n@@ -4 +4 @@\n-int main(void) { return 1; }\n+int main(void) { return '$' - 36; }\n";
    let recipe = "source = { location = 'two', patches = ['a.patch'] }\nphases.configure.before = \"\"\"\ntouch made.h\ncd /\"\"\"";
    place.write(&[
        ("two/CMakeLists.txt", lists),
        ("two/main.c", source),
        ("a.patch", patch),
        ("two.toml", recipe),
    ]);
    let ran = place
        .run(&["build", "two.toml", BOOKWORM, "--mode=test", "--no-cache"])
        .exits(0);
    assert!(
        ran.stdout
            .contains("  sudo apt-get install libconfuse-dev libdotconf-dev "),
        "{}",
        ran.stdout
    );
    let dockerfile = place
        .run(&["export", "last", "--as=dockerfile"])
        .exits(0)
        .stdout;
    let of_the_patch = 3 + patch.lines().count();
    assert!(
        dockerfile.lines().count() - of_the_patch <= 15 && !dockerfile.contains("conda"),
        "{dockerfile}"
    );
    place.write(&[("two/Dockerfile", &dockerfile)]);
    assert!(build_images(&place, "two").contains("100% tests passed"));
}

#[test]
fn an_export_from_the_host_names_what_the_host_supplied() {
    let place = Place::new();
    // Any machine that runs these tests has one of them from a package.
    let script = "/usr/bin/python3 -V || /usr/bin/git --version || /usr/bin/curl -V";
    let record = place
        .compiling_project("p", script)
        .build(&["p", "--no-cache"])
        .passed();
    let ran = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0);
    let packages: Vec<&str> = ran
        .stdout
        .lines()
        .nth(3)
        .unwrap()
        .split_whitespace()
        .collect();
    assert!(
        ["python3", "git", "curl"]
            .iter()
            .any(|name| packages[1].starts_with(name))
            && packages.len() <= 4,
        "{}",
        ran.stdout
    );
    assert!(
        !place
            .run(&["export", "last", "--as=sh"])
            .exits(0)
            .stderr
            .contains("once more")
    );
}

#[test]
fn added_flags_reach_a_compiler_that_the_makefile_names_with_its_version() {
    let place = Place::new();
    let gcc = format!(
        "gcc-{}",
        place.shell("gcc -dumpversion | cut -d. -f1").stdout.trim()
    );
    place.write(&[
        (
            "old/Makefile",
            &format!("CC={gcc}\nmain: a.c b.c\n\t$(CC) -o main a.c b.c\n"),
        ),
        ("old/a.c", "int total;\nint main(void) { return total; }\n"),
        ("old/b.c", "int total;\n"),
    ]);
    place.shell("tar -czf old.tar.gz old").exits(0);
    place.build(&["old.tar.gz", "--no-cache"]).passed();
    place.shell("make -C old").exits(2);
    place
        .shell(r#"eval "$("$BUILDMEND" env last)"; make -C old; rm old/main"#)
        .exits(0);
    // It is to install nothing on this machine.
    place.write(&[("bin/dpkg", "#!/bin/sh\n")]);
    let script = r#""$BUILDMEND" export last --as sh >fixes.sh; PATH=$PWD/bin:$PATH FIXES_DIR=$PWD/fixes; . ./fixes.sh"#;
    place.shell(&format!("{script}; make -C old")).exits(0);
}

#[test]
fn a_dockerfile_from_a_pip_install_has_python_and_the_packages_that_it_was_built_against() {
    needs_namespaces!();
    let place = Place::new();
    crate::pip::torch_with_cuda(&place);
    // Only the stand-in for a GPU has `current_device`.
    let setup = "import setuptools, six\nimport torch\n\
        assert six.__version__ == '1.16.0'\n\
        setuptools.setup(name='ext', version='2' if hasattr(torch.cuda, 'current_device') else '1', packages=[])";
    place.write(&[("ext/setup.py", setup)]);
    let install = r#"python3 -m venv --without-pip venv; pip() { "$BUILDMEND" pip --python venv install "$@"; }
        pip --no-index links/torch-*.whl; pip six==1.16.0; pip --no-cache-dir ./ext; cp -r links ext"#;
    place.shell(install).exits(0);
    let dockerfile = place
        .run(&["export", "last", "--as=dockerfile"])
        .exits(0)
        .stdout;
    // This torch is in no index.
    let from_a_folder = "\nENV PIP_FIND_LINKS=/src/links PIP_CERT=/srv/trusted.pem\nWORKDIR";
    place.write(&[(
        "ext/Dockerfile",
        &dockerfile.replacen("\nWORKDIR", from_a_folder, 1),
    )]);
    assert!(build_images(&place, "ext").contains("filename=ext-2-"));
}
