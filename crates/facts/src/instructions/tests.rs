use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each plan of a project with `files` and one document, as `system directory: arguments or command`.
fn plans_of(files: &str, document: &str, text: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let top = Utf8Path::from_path(folder.path()).unwrap();
    for file in files.split(' ') {
        files::write_script(&top.join(file), "all lib install linux clean:").unwrap();
    }
    files::write_whole(&top.join(document), text).unwrap();
    let in_words = |plan: &Instructions| {
        let what = plan.command.clone().unwrap_or(plan.arguments.join(" "));
        format!("{} {}: {what}", plan.system.name(), plan.directory)
            .trim()
            .to_owned()
    };
    read(top).iter().map(in_words).collect()
}

#[track_caller]
fn readme(files: &str, text: &str, expected: &[&str]) {
    for text in [
        text.to_owned(),
        format!("\u{feff}{}", text.replace('\n', "\r\n")),
    ] {
        assert_eq!(plans_of(files, "README.md", &text), expected, "{text}");
    }
}

#[test]
fn a_build_systems_usual_steps_become_that_system() {
    readme(
        "src/Makefile",
        "```sh\nsudo apt install libusb-dev\nmake -j$(nproc) -C src BOARD=generic\nsudo make -C src install\n```",
        &["make src: BOARD=generic"],
    );
    readme(
        "cpp/CMakeLists.txt",
        "    $ git clone https://code.example/frob\n    $ cd frob/cpp\n    $ mkdir build && cd build\n\
         \x20   $ cmake -G Ninja -DCMAKE_BUILD_TYPE=Release -D GUI=ON \\\n       -DSDK=<your sdk> ..\n    $ ninja",
        &["cmake cpp: -DGUI=ON"],
    );
    readme(
        "configure.ac autogen.sh",
        "编译：\n\n\t./autogen.sh\n\t./configure --prefix=/usr --enable-gui\n\tmake -j 8 && make install",
        &["autotools : --enable-gui"],
    );
    readme(
        "Makefile",
        "Run `make linux`, and then `make install`.",
        &["make : linux"],
    );
}

#[test]
fn anything_more_becomes_a_script() {
    readme(
        "a/Makefile a/defconfig b/Makefile",
        "```\ncd a\ncp defconfig .config\nmake\ncd ..\n```\nAnd then:\n```\npushd .\ncd b\nmake # the client\npopd\n./b/b --run\n```",
        &["command : cd a; cp defconfig .config; make; cd ../b; make"],
    );
    readme(
        "Configure.pl",
        "  perl Configure.pl\n\nOr:\n\n  perl Configure.pl --optimize\n\nThen:\n\n  make\n  make test",
        &["command : perl Configure.pl; make"],
    );
    readme(
        "a.c",
        "```\ngcc a.c `pkg-config --libs x11` -o a\n```",
        &["command : gcc a.c `pkg-config --libs x11` -o a"],
    );
}

#[test]
fn each_further_way_to_build_one_directory_is_a_plan_of_its_own() {
    readme(
        "Makefile",
        "```\nmake\nmake lib GUI=1\nmake clean\n```",
        &["make :", "make : lib GUI=1"],
    );
}

#[test]
fn other_platforms_and_sentences_and_what_is_not_there_are_left_out() {
    readme(
        "Makefile CMakeLists.txt",
        "## Windows\n### Steps\n```\nmake WIN=1\n```\n## Others\nOn macOS:\n\n    make MAC=1\n\nElsewhere:\n\n\
         \x20   make sure that you have a compiler\n    ./build.sh\n    cd /opt/other/src\n    make OTHER=1\n",
        &[],
    );
}

#[test]
fn nothing_is_switched_off_and_no_error_is_hidden() {
    readme(
        "Makefile",
        "```\nmake -k NO_SSL=1 GUI=off CFLAGS=-Wno-error CC=tcc BOARD=a || true\n```",
        &["make : BOARD=a"],
    );
    readme(
        "configure",
        "```\n./configure --disable-tests --without-x\nmake\n```",
        &["autotools :"],
    );
}

#[test]
fn a_dockerfile_and_a_workflow_have_their_directories() {
    let dockerfile = "FROM debian\nCOPY . /app\nWORKDIR /app/trunk\nRUN ./configure ${OPTIONS} --full && make && make install";
    assert_eq!(
        plans_of("trunk/configure", "Dockerfile", dockerfile),
        ["autotools trunk: --full"]
    );
    let workflow = "jobs:\n  a:\n    runs-on: windows-latest\n    steps:\n      - run: make -C src WIN=1\n\
        \x20 b:\n    runs-on: ubuntu-latest\n    steps:\n      - name: Build\n        run: |\n          make A=1 B=${{ matrix.b }}\n\
        \x20       working-directory: src\n";
    assert_eq!(
        plans_of("src/Makefile", ".github/workflows/ci.yml", workflow),
        ["make src: A=1"]
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 128, ..Default::default() })]

    #[test]
    fn no_text_leads_out_of_the_project(text in r"(\n    |\n```\n|cd |make |cmake |-C |-B|mkdir |cp |\.\./|/|src|=head|é|'|&&|#| ){0,24}") {
        for plan in plans_of("Makefile src/Makefile CMakeLists.txt", "README", &text) {
            let (start, _) = plan.split_once(':').unwrap();
            prop_assert!(!start.contains("..") && !start.contains(" /"), "{}", plan);
        }
    }
}
