//! Each usual way to download builds in one round, and replays with its server gone.

use serde_json::Value;

use super::{Server, printing};
use crate::support::{BOOKWORM, Place, each, id};

const MAIN: &str = "int answer(void);\nint main(void) { return answer() != 42; }\n";
const PROJECT: &str = "cmake_minimum_required(VERSION 3.24)\nproject(a C)\nadd_executable(a a.c)\n";

fn builds_and_replays(mut server: Server, place: &Place, options: &[&str]) -> Value {
    let record = place
        .build(
            &[
                &["a", "--no-cache", "--no-repair", &server.allow()],
                options,
            ]
            .concat(),
        )
        .passed();
    server.stop();
    let replayed = place
        .run(&["replay", id(&record), "--json", "--no-cache"])
        .passed();
    assert_eq!(replayed["downloads"], record["downloads"]);
    record["downloads"].clone()
}

#[test]
fn fetchcontent_by_url_and_by_git_and_an_external_project() {
    let server = Server::start("https");
    let (archive, repository, place) = (
        server.url("answer.tar.gz"),
        server.url("answer.git"),
        server.place(),
    );
    let lists = format!(
        "{PROJECT}set(CMAKE_TLS_VERIFY ON)\ninclude(FetchContent)\ninclude(ExternalProject)\n\
        FetchContent_Declare(answer GIT_REPOSITORY {repository} GIT_TAG v1)\n\
        FetchContent_Declare(files URL {archive} SOURCE_SUBDIR none)\nFetchContent_MakeAvailable(answer files)\n\
        ExternalProject_Add(again GIT_REPOSITORY {repository} GIT_TAG v1 GIT_SHALLOW ON INSTALL_COMMAND \"\")\n\
        target_link_libraries(a answer)"
    );
    place.write(&[("a/CMakeLists.txt", &lists), ("a/a.c", MAIN)]);
    let (hash, commit) = (
        server.output_of("sha256sum www/answer.tar.gz | cut -c-64"),
        server.output_of("git -C answer rev-parse v1"),
    );
    let downloads = builds_and_replays(server, &place, &[]);
    assert_eq!(each(&downloads, "url"), [repository, archive]);
    assert_eq!(
        (&downloads[0]["commit"], &downloads[1]["sha256"]),
        (&commit.into(), &hash.into())
    );
}

/// As CPM does: its script is downloaded first, and then downloads the packages.
#[test]
fn a_cmake_script_that_is_itself_downloaded_on_a_base_with_no_git() {
    needs_namespaces!();
    let server = Server::start("http");
    let script = format!(
        "include(FetchContent)\nFetchContent_Declare(answer GIT_REPOSITORY {} GIT_TAG v1)\nFetchContent_MakeAvailable(answer)",
        server.url("answer.git")
    );
    server.files.write(&[("www/get.cmake", &script)]);
    let lists = format!(
        "{PROJECT}file(DOWNLOAD {} /tmp/get.cmake)\ninclude(/tmp/get.cmake)\ntarget_link_libraries(a answer)",
        server.url("get.cmake")
    );
    let place = server.place();
    let record = place
        .write(&[("a/CMakeLists.txt", &lists), ("a/a.c", MAIN)])
        .build(&["a", BOOKWORM, "--no-cache", &server.allow()])
        .passed();
    assert_eq!(
        (
            each(&record["fixes"], "name"),
            each(&record["downloads"], "url").len()
        ),
        (vec!["git"], 2)
    );
}

#[test]
fn a_meson_wrap() {
    let server = Server::start("https");
    let hash = server.output_of("sha256sum www/answer.tar.gz | cut -c-64");
    let wrap = format!(
        "[wrap-file]\ndirectory = answer\nsource_url = {}\nsource_filename = a.tar.gz\nsource_hash = {hash}\n[provide]\nanswer = answer_dep",
        server.url("answer.tar.gz")
    );
    let (description, place) = (
        "project('a', 'c')\nexecutable('a', 'a.c', dependencies: dependency('answer'))",
        server.place(),
    );
    place.write(&[
        ("a/meson.build", description),
        ("a/a.c", MAIN),
        ("a/subprojects/answer.wrap", &wrap),
    ]);
    assert_eq!(
        each(&builds_and_replays(server, &place, &[]), "sha256"),
        [hash]
    );
}

#[test]
fn an_empty_submodule_of_a_clone_is_filled_and_one_of_a_copy_is_named_as_the_cause() {
    let server = Server::start("https");
    let (commit, place) = (
        server.output_of("git -C answer rev-parse v1"),
        server.place(),
    );
    let modules = format!(
        "[submodule \"answer\"]\r\n\tpath = extern/answer\r\n\turl = {}\r\n",
        server.url("answer.git")
    );
    for name in ["a", "copy"] {
        let files = [
            (".gitmodules", modules.as_str()),
            ("a.c", MAIN),
            ("Makefile", "a: a.c extern/answer/answer.c\n\tcc -o a $^"),
        ];
        files
            .iter()
            .for_each(|(file, text)| _ = place.write(&[(&format!("{name}/{file}"), text)]));
    }
    let script = format!(
        "mkdir -p {{a,copy}}/extern/answer; git -C a update-index --add --cacheinfo 160000,{commit},extern/answer"
    );
    place.commit("a").shell(&script).exits(0);

    let record = place.build(&["copy", "--no-cache", "--no-repair"]).failed();
    assert!(
        record["rounds"][0]["causes"][0]["text"]
            .as_str()
            .unwrap()
            .starts_with("the submodule extern/answer is empty")
    );
    assert_eq!(
        place.build(&["a", "--no-cache", "--no-repair"]).failed()["stopped"],
        "download"
    );
    assert_eq!(server.requests(), "");
    assert_eq!(
        each(&builds_and_replays(server, &place, &[]), "commit"),
        [commit]
    );
    assert!(!place.path("a/extern/answer/answer.c").exists());
}

#[test]
fn a_build_script_that_knows_of_no_proxy() {
    let server = Server::start("http");
    let script = r#"use std::io::{Read, Write};
        fn main() {
            let (mut stream, mut answer) = (std::net::TcpStream::connect("HOST").unwrap(), String::new());
            stream.write_all(b"GET /answer.txt HTTP/1.1\r\nHost: HOST\r\nConnection: close\r\n\r\n").unwrap();
            stream.read_to_string(&mut answer).unwrap();
            assert!(answer.ends_with("42"));
        }"#;
    let (place, url) = (server.place(), server.url("answer.txt"));
    place.cargo_project(
        "a",
        "[workspace]",
        &[(
            "build.rs",
            &script.replace("HOST", &server.origin["http://".len()..]),
        )],
    );
    assert_eq!(each(&builds_and_replays(server, &place, &[]), "url"), [url]);
}

#[test]
fn a_setup_script() {
    let server = Server::start("https");
    let (place, url) = (server.place(), server.url("answer.txt"));
    let script = format!(
        "import setuptools, urllib.request\nassert urllib.request.urlopen('{url}').read() == b'42'\nsetuptools.setup(name='a', version='1')"
    );
    place.write(&[("a/setup.py", &script)]);
    assert_eq!(
        each(
            &builds_and_replays(
                server,
                &place,
                &["--toolchain=python=3.13", "--until=build"]
            ),
            "url"
        ),
        [url]
    );
}

#[test]
fn a_server_that_the_build_starts_itself_is_no_download() {
    let place = Place::new();
    let script = format!(
        "echo 42 >a; python3 -m http.server 8123 & for _ in $(seq 300); do {} && exit; sleep .1; done; exit 1",
        printing("http://localhost:8123/a")
    );
    let record = place
        .script_project("a", &script)
        .build(&["a", "--no-cache", "--no-repair"])
        .passed();
    assert!(place.log(&record).contains("got 42") && each(&record["downloads"], "url").is_empty());
}

#[test]
fn a_package_stands_in_for_a_download_that_is_not_allowed() {
    needs_namespaces!();
    let server = Server::start("http");
    let lists = format!(
        "{PROJECT}include(FetchContent)\nFetchContent_Declare(BZip2 URL {})\nFetchContent_MakeAvailable(BZip2)\ntarget_link_libraries(a bz2)",
        server.url("bzip2-1.0.8.tar.gz")
    );
    let script = format!(
        "import os, setuptools, urllib.request\nif not os.path.exists(os.getenv('DOTCONF_ROOT', '') + '/include/dotconf.h'):\n    \
        urllib.request.urlopen('{}')\nsetuptools.setup(name='b', version='1')",
        server.url("dotconf-1.3.tar.gz")
    );
    let place = server.place();
    place.write(&[
        ("a/CMakeLists.txt", &lists),
        (
            "a/a.c",
            "#include <bzlib.h>\nint main(void) { return !BZ2_bzlibVersion(); }",
        ),
        ("b/setup.py", &script),
    ]);
    let record = place.build(&["a", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(
        each(&record["fixes"], "name"),
        ["libbz2-dev", "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS"]
    );
    assert_eq!(
        place
            .build(&["b", BOOKWORM, "--no-cache", "--until=build"])
            .passed()["env"]["DOTCONF_ROOT"],
        "/usr"
    );
    let script = script.replace(
        "os.path.exists(os.getenv('DOTCONF_ROOT', '') + '/include/dotconf.h')",
        "os.getenv('B_OFFLINE_BUILD')",
    );
    place.write(&[("c/setup.py", &script)]);
    let record = place
        .build(&["c", BOOKWORM, "--no-cache", "--until=build"])
        .passed();
    assert_eq!(
        record["work"]["left_out"][0],
        "what it downloads unless B_OFFLINE_BUILD is set"
    );
    assert_eq!(server.requests(), "");
}
