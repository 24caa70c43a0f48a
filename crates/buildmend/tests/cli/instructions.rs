//! Building as the project's authors say, projects of other shapes, and what a build is seen to make.

use serde_json::{Value, json};

use crate::passes::OLD;
use crate::support::{BOOKWORM, Place, each, id};

const MAIN: &str = "int main(void) { return 0; }\n";

fn made(record: &Value) -> Vec<&str> {
    let names = record["work"]["made"].as_array().unwrap();
    names.iter().map(|name| name.as_str().unwrap()).collect()
}

fn readme(commands: &str) -> String {
    format!("# p\n\n```sh\n{commands}\n```\n")
}

#[test]
fn the_readmes_command_is_taken_where_the_top_makefile_is_another_systems() {
    let place = Place::new();
    place.write(&[
        ("p/Makefile", "include $(TOPDIR)/rules.mk"),
        (
            "p/README.md",
            &readme("sudo apt install gcc\nmake -C src BOARD=generic\nsudo make -C src install"),
        ),
        (
            "p/src/Makefile",
            "flash: main.c\n\t$(CC) -DBOARD_$(BOARD) -o $@ $<",
        ),
        (
            "p/src/main.c",
            &format!("#ifndef BOARD_generic\n#error which board?\n#endif\n{MAIN}"),
        ),
    ]);
    let record = place.build(&["p", "--no-cache"]).passed();
    assert_eq!(made(&record), ["flash"]);
    assert_eq!(
        record["fixes"],
        json!([{"kind": "plan", "name": "instructions", "value": "README.md, line 5", "verified": true}])
    );
    let shown = place
        .run(&["replay", id(&record), "--no-cache"])
        .exits(0)
        .stdout;
    assert!(
        shown.contains("as README.md, line 5 says: make BOARD=generic, in src"),
        "{shown}"
    );
    let dockerfile = place
        .run(&["export", id(&record), "--as=dockerfile"])
        .exits(0)
        .stdout;
    assert!(
        dockerfile.ends_with("WORKDIR /src/src\nRUN make BOARD=generic\n"),
        "{dockerfile}"
    );
    let minimized = place.build(&["p", "--no-cache", "--minimize"]).passed();
    assert_eq!(minimized["fixes"], record["fixes"]);
}

#[test]
fn with_no_build_file_at_the_top_its_commands_come_first() {
    let place = Place::new();
    place.write(&[
        (
            "p/README.md",
            &readme("cd client\ncp defconfig .config\nmake\ncd ../server\nmake"),
        ),
        ("p/client/Makefile", "include .config\nclient: client.c"),
        ("p/client/defconfig", "CFLAGS = -g"),
        ("p/client/client.c", MAIN),
        ("p/server/Makefile", "server: server.c"),
        ("p/server/server.c", MAIN),
    ]);
    assert_eq!(
        made(&place.build(&["p", "--no-cache"]).passed()),
        ["client", "server"]
    );

    // Nothing of the README's may reach the user's own shell.
    let failed = place
        .write(&[("p/server/server.c", "#include <absent.h>")])
        .build(&["p", "--no-cache", "--no-repair"])
        .failed();
    assert!(!failed["next"].as_str().unwrap().contains("defconfig"));
    assert_eq!(made(&failed), ["client"]);
}

#[test]
fn instructions_get_round_no_new_mistake_and_never_pass_on_a_part() {
    let place = Place::new();
    place.write(&[
        ("p/README.md", &readme("make one")),
        ("p/Makefile", "all: one two\none: one.c\ntwo: two.c"),
        ("p/one.c", MAIN),
        ("p/two.c", "int main(void) { return mistake; }"),
    ]);
    let new = place.build(&["p", "--no-cache"]).failed();
    assert_eq!(
        (made(&new), new["rounds"].as_array().unwrap().len()),
        (vec!["one"], 1)
    );
    let shown = place
        .dated("p", OLD)
        .run(&["build", "p", "--no-cache"])
        .exits(1)
        .stdout;
    assert!(shown.contains("it made:     one"), "{shown}");

    place.write(&[
        ("q/README.md", &readme("make")),
        ("q/CMakeLists.txt", "project(q C)\nadd_executable(one one.c"),
        ("q/Makefile", "one: one.c"),
        ("q/one.c", MAIN),
    ]);
    place.build(&["q", "--no-cache"]).failed();
}

#[test]
fn the_build_of_a_vendored_library_is_not_the_projects() {
    let place = Place::new();
    let commands = [
        "cd libs/frob && make",
        "cd libs/frob && make one && make -C two",
    ];
    for (number, command) in commands.into_iter().enumerate() {
        let name = format!("p{number}");
        let files = [
            ("README.md", readme(command)),
            ("main.c", "#include \"gone.h\"".into()),
            ("libs/frob/LICENSE", "Another's".into()),
            ("libs/frob/Makefile", "one: one.c".into()),
            ("libs/frob/one.c", MAIN.into()),
            ("libs/frob/two/Makefile", "two: two.c".into()),
            ("libs/frob/two/two.c", MAIN.into()),
        ];
        for (file, text) in &files {
            place.write(&[(&format!("{name}/{file}"), text)]);
        }
        let ran = place.dated(&name, OLD).build(&[&name, "--no-cache"]);
        assert_ne!(ran.code, 0, "{}", ran.stdout);
        place
            .write(&[(&format!("{name}/Makefile"), "main: main.c")])
            .dated(&name, OLD)
            .build(&[&name, "--no-cache"])
            .failed();
    }
    let vendored = ["p0", "--subdirectory=libs/frob", "--no-cache"];
    assert_eq!(made(&place.build(&vendored).passed()), ["one"]);
}

#[test]
fn a_script_that_a_failed_step_names_is_run_first() {
    let place = Place::new();
    place.write(&[
        ("p/configure", "#!/bin/sh\ntest -f Makefile.in || { echo 'Please run autogen.sh first.'; exit 1; }\ncp Makefile.in Makefile"),
        ("p/autogen.sh", "#!/bin/sh\necho 'main: main.c' >Makefile.in"),
        ("p/main.c", MAIN),
    ]);
    let record = place.build(&["p", "--no-cache"]).passed();
    assert_eq!(each(&record["fixes"], "value"), ["autogen.sh"]);
}

#[test]
fn a_configure_script_is_told_the_directory_that_it_asks_for() {
    needs_namespaces!();
    let place = Place::new();
    let configure = "#!/bin/sh\ntest -f \"${1#--with-tcl=}/tclConfig.sh\" || {\n\
        echo 'configure: error: use --with-tcl=/path to name the directory of tclConfig.sh'; exit 1; }\necho 'main: main.c' >Makefile";
    place.write(&[("p/configure", configure), ("p/main.c", MAIN)]);
    let record = place.build(&["p", BOOKWORM, "--no-cache"]).passed();
    let names = each(&record["fixes"], "name");
    assert!(
        matches!(names[..], ["tcl-dev", argument] if argument.starts_with("--with-tcl=/usr/lib")),
        "{names:?}"
    );
}

#[test]
fn a_directory_that_cmake_misses_is_found_in_a_package() {
    needs_namespaces!();
    let place = Place::new();
    let lists = "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(theirs INTERFACE IMPORTED)\n\
        target_include_directories(theirs INTERFACE /usr/include/libusb-1.0)\nadd_executable(main main.c)\ntarget_link_libraries(main theirs)";
    place.write(&[("p/CMakeLists.txt", lists), ("p/main.c", MAIN)]);
    let record = place.build(&["p", BOOKWORM, "--no-cache"]).passed();
    assert_eq!(each(&record["fixes"], "name"), ["libusb-1.0-0-dev"]);
}

#[test]
fn what_needs_root_or_writes_to_git_is_passed_over_and_hides_no_failure() {
    let place = Place::new();
    let makefile = "app: main.c\n\tsudo $(CC) -o $@ $<\n\tsudo setcap cap_net_raw=ep $@\n\tchown nobody-at-all $@\n\
        \tcp main.c .git/hooks/pre-commit\n\tgit config core.hooksPath here";
    place
        .write(&[("p/Makefile", makefile), ("p/main.c", MAIN)])
        .commit("p");
    let record = place.build(&["p", "--no-cache"]).passed();
    assert_eq!(
        record["work"]["left_out"],
        json!([
            "`sudo setcap cap_net_raw=ep app`, which needs root",
            "`chown nobody-at-all app`, which needs root",
            "what it wrote to .git, which went to a copy"
        ])
    );
    place
        .shell("test ! -e p/.git/hooks/pre-commit; ! grep hooksPath p/.git/config")
        .exits(0);
    let exported = |format| place.run(&["export", id(&record), format]).exits(0).stdout;
    assert!(
        exported("--as=dockerfile").contains("no-root.sh")
            && !exported("--as=sh").contains("no-root.sh")
    );

    place
        .write(&[("p/main.c", "mistake")])
        .build(&["p", "--no-cache"])
        .failed();
}

#[test]
fn a_few_sources_become_their_programs_or_a_library() {
    let place = Place::new();
    place.write(&[
        (
            "frob/src/root.c",
            "#include <math.h>\n#include \"root.h\"\ndouble root(double x) { return sqrt(x); }",
        ),
        ("frob/include/root.h", "double root(double);"),
        ("frob/examples/broken.c", "mistake"),
    ]);
    assert_eq!(
        made(&place.build(&["frob", "--no-cache"]).passed()),
        ["libfrob.so"]
    );
    place.write(&[
        ("frob/src/main.c", "#include \"root.h\"\nint main(int count, char **words)\n{\n    return root(count) != 1;\n}"),
        ("frob/src/other.cc", MAIN),
    ]);
    let record = place.build(&["frob", "--no-cache", "--out=dist"]).passed();
    assert_eq!(made(&record), ["frob", "other"]);
    place.shell("dist/src/frob").exits(0);
}

#[test]
fn a_library_comes_before_the_bindings_that_link_to_it() {
    let place = Place::new();
    let setup = "from setuptools import *\nsetup(ext_modules=[Extension('pyfrob', ['py.c'], libraries=['frob'])])";
    place.write(&[
        ("p/CMakeLists.txt", "cmake_minimum_required(VERSION 3.16)\nproject(p C)\nadd_library(frob SHARED frob.c)\nset_target_properties(frob PROPERTIES SOVERSION 1)"),
        ("p/frob.c", "int frob;"),
        ("p/setup.py", setup),
    ]);
    let record = place.build(&["p", "--no-cache"]).passed();
    assert_eq!(made(&record), ["libfrob.so", "libfrob.so.1"]);
    assert!(
        record["work"]["left_out"]
            .to_string()
            .contains("--system python")
    );
}

#[test]
fn an_extension_of_php() {
    needs_namespaces!();
    let place = Place::new();
    let code = "#include <php.h>\nzend_module_entry frob_module_entry = {STANDARD_MODULE_HEADER, \"frob\"};\nZEND_GET_MODULE(frob)";
    let config = "PHP_ARG_ENABLE(frob, whether to build frob, [--enable-frob])\nPHP_NEW_EXTENSION(frob, frob.c, $ext_shared)";
    place.write(&[("p/config.m4", config), ("p/frob.c", code)]);
    assert_eq!(
        made(&place.build(&["p", BOOKWORM, "--no-cache"]).passed()),
        ["frob.so"]
    );
}

#[test]
fn what_came_with_the_source_was_not_made() {
    let place = Place::new();
    place.write(&[
        (
            "p/Makefile",
            "main: main.c\n\t$(CC) -o $@ $<; mkdir bin; cp shipped bin",
        ),
        ("p/main.c", MAIN),
    ]);
    place.shell("cp /bin/true p/shipped").exits(0);
    assert_eq!(made(&place.build(&["p", "--no-cache"]).passed()), ["main"]);
}

#[test]
fn a_script_that_is_written_from_a_template_was_made_and_a_makefile_was_not() {
    let place = Place::new();
    let makefile = "all: main frobgrep rules\n%: %.in\n\tsed s/@X@/1/ $< >$@";
    place.write(&[
        ("p/Makefile", makefile),
        ("p/main.c", MAIN),
        ("p/frobgrep.in", "#!/bin/sh\necho @X@"),
        ("p/rules.in", "X = @X@"),
    ]);
    let record = place.build(&["p", "--no-cache"]).passed();
    assert_eq!(made(&record), ["frobgrep", "main"]);
}

#[test]
fn of_two_build_systems_a_published_source_gets_the_one_that_its_readme_uses() {
    let place = Place::new();
    place.write(&[
        ("p/README.md", &readme("make")),
        (
            "p/CMakeLists.txt",
            "project(p C)\nadd_executable(by-cmake main.c)",
        ),
        ("p/Makefile", "main: main.c"),
        ("p/main.c", MAIN),
    ]);
    place.shell("tar czf p.tar.gz p").exits(0);
    assert_eq!(
        made(&place.build(&["p.tar.gz", "--no-cache"]).passed()),
        ["main"]
    );
    assert_eq!(
        made(&place.build(&["p", "--no-cache"]).passed()),
        ["by-cmake"]
    );
}

#[test]
fn the_largest_of_several_builds_below_is_taken_and_the_others_are_named() {
    let place = Place::new();
    place.write(&[
        ("p/core/Makefile", "main: main.c"),
        ("p/core/main.c", MAIN),
        ("p/gui/Makefile", "gui: gui.c"),
        ("p/gui/gui.c", MAIN),
    ]);
    place.shell("cd p/core; touch a.c b.c c.c d.c").exits(0);
    let record = place.build(&["p", "--no-cache"]).passed();
    assert_eq!(
        record["work"]["left_out"],
        json!(["the build in gui, which --subdirectory picks"])
    );
}

#[test]
fn a_source_package_of_debians_is_built_by_its_rules() {
    needs_namespaces!();
    let place = Place::new();
    let record = place
        .build(&["debian:figlet", BOOKWORM, "--no-cache"])
        .passed();
    assert_eq!(record["project"]["system"], "debian-rules");
    assert_eq!(made(&record), ["chkfont", "figlet"]);
}
