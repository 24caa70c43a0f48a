//! Builds that download, from HTTP, HTTPS and git servers on loopback.

mod clients;
mod consent;
mod git;
mod locking;
mod servers;

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use crate::support::Place;

const CERTIFICATES: &str = "key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2'
    openssl req -x509 $key -subj /CN=tests -keyout ca.key -out ca.pem
    openssl req -x509 $key -subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
        -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE
    cat ca.pem \"${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}\" >bundle.pem";
const LIBRARY: &str =
    "cmake_minimum_required(VERSION 3.21)\nproject(answer C)\nadd_library(answer answer.c)\n";

/// It has a library `answer` as `answer.tar.gz` and as `answer.git`, in which the tag `v1` is not the last commit.
struct Server {
    files: Place,
    origin: String,
    process: Child,
}

impl Server {
    fn start(scheme: &str) -> Self {
        let files = Place::with_empty_home();
        files.write(&[
            ("server.py", include_str!("server.py")),
            ("requests", ""),
            ("www/answer.txt", "42"),
            ("answer/CMakeLists.txt", LIBRARY),
            (
                "answer/meson.build",
                "project('answer', 'c')\nanswer_dep = declare_dependency(link_with: static_library('a', 'answer.c'))",
            ),
            ("answer/answer.c", "int answer(void) { return 42; }\n"),
        ]);
        files
            .shell(&format!("{CERTIFICATES}\ntar czf www/answer.tar.gz answer"))
            .exits(0);
        files
            .commit("answer")
            .shell("git -C answer tag v1; echo broken >answer/answer.c")
            .exits(0);
        files
            .commit("answer")
            .shell("git clone -q --bare answer www/answer.git")
            .exits(0);
        let mut command = files.process("python3");
        let mut process = command
            .args(["server.py", scheme])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let port = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        Self {
            files,
            origin: format!("{scheme}://127.0.0.1:{port}"),
            process,
        }
    }

    /// A place whose user trusts its certificate, and that has downloaded nothing for any build.
    fn place(&self) -> Place {
        let bundle = self.files.path("bundle.pem");
        Place::sharing(&["conda", "debian", "bases", "cargo", "uv"])
            .with("SSL_CERT_FILE", &bundle)
            .with("GIT_SSL_CAINFO", &bundle)
    }

    fn url(&self, path: &str) -> String {
        format!("{}/{path}", self.origin)
    }

    fn allow(&self) -> String {
        format!("--allow-host={}", self.origin.split_once("://").unwrap().1)
    }

    fn requests(&self) -> String {
        std::fs::read_to_string(self.files.path("requests")).unwrap()
    }

    fn output_of(&self, script: &str) -> String {
        self.files.shell(script).exits(0).stdout.trim().into()
    }

    fn stop(&mut self) {
        drop(self.process.stdin.take());
        self.process.wait().unwrap();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A script that prints what `url` holds.
fn printing(url: &str) -> String {
    format!(
        "python3 -c 'import urllib.request as web; print(\"got\", web.urlopen(\"{url}\").read().decode())'"
    )
}
