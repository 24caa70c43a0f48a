//! `--base oci:`, against a real registry on loopback.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Stdio};

use crate::mirror::BASIC;
use crate::support::{BOOKWORM, Place, Ran, each, from_debian, id, wait_until};

/// `push NAME LAYER…` uploads an image of those tar files, behind an index.
const PUSH: &str = r#"send() { curl -fsS --noproxy '*' -u ann:open@sesame "$@"; }
described() { printf '"mediaType":"application/vnd.oci.image.%s","digest":"sha256:%s","size":%s' "$1" "$(sha256sum <"$2" | cut -c1-64)" "$(wc -c <"$2")"; }
upload() {
    place=$(send -X POST -D - -o /dev/null "http://$REGISTRY/v2/$name/blobs/uploads/" | sed -n 's/^Location: //p' | tr -d '\r')
    send -T "$1" "$place&digest=sha256:$(sha256sum <"$1" | cut -c1-64)"
}
push() {
    name=$1; shift; platform="\"os\":\"linux\",\"architecture\":\"$(dpkg --print-architecture)\""; layers=
    echo "{$platform,\"config\":{\"Env\":[\"PATH=/opt/own/bin:/usr/bin\",\"WORD=hello\",\"OWN_TOKEN=sesame\"]}}" >config; upload config
    for layer; do upload "$layer"; layers+="{$(described layer.v1.tar "$layer")},"; done
    echo "{\"schemaVersion\":2,\"config\":{$(described config.v1+json config)},\"layers\":[${layers%,}]}" >manifest
    echo "{\"schemaVersion\":2,\"manifests\":[{$(described manifest.v1+json manifest),\"platform\":{$platform}}]}" >index
    send -T manifest -H 'Content-Type: application/vnd.oci.image.manifest.v1+json' "http://$REGISTRY/v2/$name/manifests/one"
    send -T index -H 'Content-Type: application/vnd.oci.image.index.v1+json' "http://$REGISTRY/v2/$name/manifests/latest"
}"#;

struct Registry {
    server: Child,
    address: String,
    place: Place,
}

impl Registry {
    /// Its place has a home with no base, and is signed in.
    fn start() -> Self {
        let address = TcpListener::bind("127.0.0.1:0")
            .unwrap()
            .local_addr()
            .unwrap()
            .to_string();
        let place = Place::sharing(&["conda", "debian"]);
        let config = format!(
            "version: 0.1\nstorage: {{filesystem: {{rootdirectory: stored}}}}\nhttp: {{addr: '{address}'}}\n\
             auth: {{htpasswd: {{realm: ours, path: users}}}}\n"
        );
        let login = format!(
            r#"{{"auths": {{"{address}": {{"auth": "{}"}}}}}}"#,
            BASIC.trim_start_matches("Basic ")
        );
        let users = "ann:$2b$04$abcdefghijklmnopqrstuuI2xu26xtjDQkee0kYTp2vNy5f7yyiAi";
        place.write(&[
            ("registry.yml", &config),
            ("users", users),
            ("docker/config.json", &login),
        ]);
        let mut command =
            place.process(from_debian("docker-registry") + "/usr/bin/docker-registry");
        let requests = File::create(place.path("requests")).unwrap();
        let server = command
            .args(["serve", "registry.yml"])
            .stdout(requests)
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        wait_until(|| TcpStream::connect(&address).is_ok());
        let docker = place.path("docker");
        Self {
            server,
            place: place
                .with("DOCKER_CONFIG", docker)
                .with("REGISTRY", &address),
            address,
        }
    }

    fn shell(&self, script: &str) {
        self.place.shell(&format!("{PUSH}\n{script}")).exits(0);
    }

    /// From now on its address answers 429.
    fn become_busy(&mut self) {
        self.server
            .kill()
            .and_then(|()| self.server.wait())
            .unwrap();
        let listener = TcpListener::bind(&self.address).unwrap();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let answer = b"HTTP/1.1 429 Busy\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";
                let _ = stream
                    .read(&mut [0; 8192])
                    .and_then(|_| stream.write_all(answer));
            }
        });
    }

    /// Builds an empty project on the image.
    fn pull(&self, name: &str) -> Ran {
        self.place.script_project("p", "").build(&[
            "p",
            &self.base(name),
            "--no-cache",
            "--no-repair",
        ])
    }

    fn base(&self, name: &str) -> String {
        format!("--base=oci:{}/{name}", self.address)
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        let _ = self.server.kill().and_then(|()| self.server.wait());
    }
}

#[test]
fn a_build_is_repaired_on_an_image_of_several_layers_and_replays_by_digest() {
    needs_namespaces!();
    let (registry, shared) = (Registry::start(), Place::new());
    shared
        .script_project("p", "")
        .build(&["p", BOOKWORM, "--no-cache"])
        .passed();
    registry.shell(&format!(
        "tar -cf 1.tar -C '{}' --exclude=usr/share/{{doc,man,locale}} --exclude=usr/{{lib/gcc,lib/python3*,include}} .
        mkdir -p two/opt/own/bin two/usr/bin; printf '#!/bin/sh\\necho $WORD' >two/opt/own/bin/greet; chmod +x two/opt/own/bin/greet
        touch two/usr/bin/.wh.perl; tar -czf 2.tar -C two .; push tools 1.tar 2.tar",
        shared.path("home/bases/debian-bookworm").display()
    ));
    let place = registry.place.script_project(
        "p",
        "set -e; [ $(greet) = hello ]; [ $OWN_TOKEN ]; [ ! -e /usr/bin/perl ]; ed -V",
    );
    let record = place
        .build(&["p", &registry.base("tools"), "--no-cache"])
        .passed();
    let base = record["request"]["base"].as_str().unwrap();
    assert_eq!(each(&record["fixes"], "name"), ["ed"]);
    assert!(base.contains("/tools@sha256:") && !record.to_string().contains("sesame"));
    let dockerfile = place
        .run(&["export", "last", "--as=dockerfile"])
        .exits(0)
        .stdout;
    assert!(
        dockerfile.contains(&format!("FROM {}\n", base.trim_start_matches("oci:"))),
        "{dockerfile}"
    );

    registry.shell("push tools 2.tar; rm -r home/bases");
    place.run(&["replay", id(&record), "--no-cache"]).exits(0);
}

#[test]
fn a_wrong_name_wrong_credentials_a_changed_layer_and_an_escaping_one_are_each_named() {
    needs_namespaces!();
    let registry = Registry::start();
    registry.shell(
        "touch planted; tar -cf plain.tar planted; push changed plain.tar; hash=$(sha256sum <plain.tar | cut -c1-64)
        printf x | dd of=$(echo stored/docker/registry/v2/blobs/sha256/*/$hash/data) conv=notrunc
        tar -cPf escaping.tar --transform 's,^,../../../../../,' planted; rm planted; push escaping escaping.tar",
    );
    let place = registry.place.script_project("p", "");
    for (name, code, words) in [
        ("absent", 2, "has no image"),
        ("Upper", 2, "lower case"),
        ("changed", 3, "has the hash"),
        ("escaping", 2, "would land outside its folder"),
    ] {
        place
            .build(&["p", &registry.base(name)])
            .refused(code, words);
    }
    assert!(!place.path("planted").exists());
    place
        .shell("sed -i 's/YW5u/Ym9i/' docker/config.json")
        .exits(0);
    place
        .build(&["p", &registry.base("changed")])
        .refused(3, "refuses your credentials");
}

/// The least that passes for an image, as `small.tar`.
const SMALL: &str = r#"mkdir -p small/usr/bin; ln -s usr/bin small/bin; echo old >small/usr/bin/tool
    programs=$(echo /bin/{sh,env,make})
    for file in $programs $(ldd $programs | grep -o '/[^ :]*'); do install -D $file small/usr${file#/usr}; done
    ln -s usr/lib small/lib; ln -s usr/lib64 small/lib64; tar -cf small.tar -C small ."#;

#[test]
fn hard_links_may_be_absolute_or_lead_into_a_lower_layer_and_a_layer_is_bounded_by_its_manifest() {
    needs_namespaces!();
    let registry = Registry::start();
    let layer = r#"import io, tarfile
with tarfile.open("links.tar", "w") as layer:
    new = tarfile.TarInfo("/opt/new")
    new.size = 4
    layer.addfile(new, io.BytesIO(b"new\n"))
    for name, target in [("opt/a", "/opt/new"), ("/opt/b", "usr/bin/tool"), ("opt/c", "/bin/tool")]:
        link = tarfile.TarInfo(name)
        link.type, link.linkname = tarfile.LNKTYPE, target
        layer.addfile(link)"#;
    registry.place.write(&[("layer.py", layer)]);
    registry.shell(&format!(
        "{SMALL}; python3 layer.py; push links small.tar links.tar"
    ));
    registry.pull("links").passed();
    assert_eq!(
        registry
            .place
            .shell("cat home/bases/root-*/opt/[abc]")
            .exits(0)
            .stdout,
        "new\nold\nold\n"
    );

    registry.shell(
        "tar -cf long.tar layer.py; push long small.tar long.tar; hash=$(sha256sum <long.tar | cut -c1-64)
        echo more >>$(echo stored/docker/registry/v2/blobs/sha256/*/$hash/data)",
    );
    registry
        .pull("long")
        .refused(3, "more than its manifest says");
}

#[test]
fn a_tag_is_checked_by_head_and_its_image_on_disk_serves_while_the_registry_is_busy() {
    needs_namespaces!();
    let mut registry = Registry::start();
    registry.shell(&format!("{SMALL}; push small small.tar"));
    let pinned = |ran: Ran| ran.passed()["request"]["base"].clone();
    let first = pinned(registry.pull("small"));
    let gets = || {
        fs::read_to_string(registry.place.path("requests"))
            .unwrap()
            .matches("GET /v2/small/")
            .count()
    };
    let before = gets();
    assert_eq!(
        (pinned(registry.pull("small")), gets()),
        (first.clone(), before)
    );
    assert!(before > 0);

    registry.shell("tar -cf more.tar users; push small small.tar more.tar");
    let moved = pinned(registry.pull("small"));
    assert_ne!(moved, first);

    registry.become_busy();
    let ran = registry.pull("small");
    assert!(
        ran.stderr.contains("as it was last pulled") && ran.stderr.contains("429"),
        "{}",
        ran.stderr
    );
    assert_eq!(pinned(ran), moved);
    registry.pull("other").refused(3, "its limit on requests");
}
