//! The tools around a build, which repair adds like anything else.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use serde_json::{Value, json};

use super::{NEEDS_DOTCONF, in_app};
use crate::support::{BOOKWORM, Place};

fn built(options: &str) -> Place {
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app app.c)\ntarget_link_libraries(app dotconf)";
    place.write(&[("app/CMakeLists.txt", lists), ("app/app.c", NEEDS_DOTCONF)]);
    let configure =
        "cmake -B build -G Ninja -DCMAKE_BUILD_TYPE=Debug -DCMAKE_EXPORT_COMPILE_COMMANDS=ON";
    in_app(
        &place,
        &format!("run {options} -- {configure}; run -- ninja -C build"),
    )
    .exits(0);
    place
}

#[test]
fn gdb_stops_at_a_line_of_the_source() {
    needs_namespaces!();
    let place = built(BOOKWORM);
    let ran = in_app(
        &place,
        "run -- gdb -batch -ex 'break app.c:4' -ex run build/app",
    )
    .exits(0);
    let stop = format!(
        "Breakpoint 1, main () at {}:4\n4\t    return 0;",
        place.path("app/app.c").display()
    );
    assert!(ran.stdout.contains(&stop), "{}", ran.stdout);
}

#[test]
fn clangd_finds_a_definition_in_a_header_that_repair_added() {
    let place = built("");
    let mut command = place.command(&["run", "--", "clangd", "--log=error"]);
    command
        .current_dir(place.path("app"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped());
    let mut server = command.spawn().unwrap();
    let (mut input, mut output) = (
        server.stdin.take().unwrap(),
        BufReader::new(server.stdout.take().unwrap()),
    );
    let mut ask = |id: Option<u32>, method: &str, params: Value| {
        let mut message = json!({ "jsonrpc": "2.0", "method": method, "params": params });
        if let Some(id) = id {
            message["id"] = id.into();
        }
        let message = message.to_string();
        write!(input, "Content-Length: {}\r\n\r\n{message}", message.len()).unwrap();
        while id.is_some() {
            let mut head = String::new();
            output.read_line(&mut head).unwrap();
            let mut body = vec![
                0;
                2 + head
                    .trim()
                    .strip_prefix("Content-Length: ")
                    .unwrap()
                    .parse::<usize>()
                    .unwrap()
            ];
            output.read_exact(&mut body).unwrap();
            let answer: Value = serde_json::from_slice(&body).unwrap();
            if answer["id"] == json!(id) {
                return answer["result"].clone();
            }
        }
        Value::Null
    };
    let uri = format!("file://{}", place.path("app/app.c").display()).replace(' ', "%20");
    ask(Some(1), "initialize", json!({ "capabilities": {} }));
    ask(
        None,
        "textDocument/didOpen",
        json!({ "textDocument": { "uri": uri, "languageId": "c", "version": 1, "text": NEEDS_DOTCONF } }),
    );
    let found = ask(
        Some(2),
        "textDocument/definition",
        json!({ "textDocument": { "uri": uri }, "position": { "line": 1, "character": 15 } }),
    );
    assert_eq!(found[0]["uri"], "file:///usr/include/dotconf.h");
    ask(Some(3), "shutdown", Value::Null);
    ask(None, "exit", Value::Null);
    assert!(server.wait().unwrap().success());
}
