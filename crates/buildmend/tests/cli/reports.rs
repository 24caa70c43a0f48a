//! `report`, and `--format`.

use std::fs;

use buildmend_model::{Entry, Experiment, Trial, Verdict};
use buildmend_store::Store;
use serde_json::Value;

use crate::support::{Place, Ran, id, run};

/// A folder's name and a message that would each do something, were they not kept as text.
pub(crate) const HOSTILE_NAME: &str = "./<b id=planted>]]>``&\"::error::x";
pub(crate) const HOSTILE_MESSAGE: &str = "<img id=planted src=x> ]]> ``` ::add-mask::x";

/// Fails under `-Werror`, in colour and with control codes. Its cause is on line 3 of the round's log.
const HOSTILE_SCRIPT: &str = r#"
echo '-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)'
case $CFLAGS in *-Werror*)
    printf 'a.c:7:1: \033[1;31merror:\033[0m <img id=planted src=x> ]]> ``` ::add-mask::x ##[group]\007\357\277\277\n\n'
    printf '::stop-commands::x\033]0;title\007\n'
    exit 1
esac"#;

/// Runs the experiment `werror`: two regressions, of which the hostile one is first, a pass and a broken project.
pub(crate) fn experiment(place: &Place) -> Value {
    let unused = "int main(void) { int unused; return 0; }\n";
    place
        .script_project(HOSTILE_NAME, HOSTILE_SCRIPT)
        .compiling_project("sound", "echo fine");
    place.write(&[
        (
            "untidy/Makefile",
            "main: main.c\n\tcc -Wall $(CFLAGS) main.c -o main\n",
        ),
        ("untidy/main.c", unused),
    ]);
    place.write(&[
        ("list", &format!("{HOSTILE_NAME}\nuntidy\nsound\nempty\n")),
        ("empty/README", ""),
    ]);
    let sides = [
        "--from=host",
        "--to=host+cflags=-Werror",
        "--projects=list",
        "--no-cache",
        "--json",
    ];
    place
        .run(&[&["experiment", "run", "werror"], &sides[..]].concat())
        .failed()
}

/// Adds the experiment `many` to a place that has `werror`: copies of its sound trial, and then of its untidy one.
pub(crate) fn large_experiment(place: &Place, passes: usize, regressions: usize) {
    let store = Store::open(place.path("home/store").as_path().try_into().unwrap()).unwrap();
    let small = store.experiment("werror").unwrap();
    let [untidy, sound] = [1, 2].map(|position| store.trial(&small, position).unwrap().unwrap());
    assert_eq!(
        [untidy.verdict, sound.verdict],
        [Verdict::Regressed, Verdict::SamePass]
    );
    let copy = |(number, trial): (usize, &Trial)| Trial {
        source: format!("crate:p{number}"),
        ..trial.clone()
    };
    let kinds =
        std::iter::repeat_n(&sound, passes).chain(std::iter::repeat_n(&untidy, regressions));
    let mut trials: Vec<Trial> = kinds.enumerate().map(copy).collect();
    trials[0].repairs = vec!["zlib1g-dev (Debian)".into()];
    let entries: Vec<_> = trials
        .iter()
        .map(|trial| Entry {
            source: trial.source.clone(),
            overrides: Default::default(),
        })
        .collect();
    let large = Experiment {
        id: "many".into(),
        name: "many".into(),
        total: trials.len() as u64,
        ..small
    };
    assert!(store.create_experiment(&large, &entries).unwrap());
    (0..).zip(&trials).for_each(|(position, trial)| {
        assert!(store.finish_trial(&large, position, trial).unwrap())
    });
}

fn read(place: &Place, name: &str) -> String {
    fs::read_to_string(place.path(name)).unwrap()
}

/// Checks that every address in every page is a file of the folder, and every anchor an element. Gives their number.
#[track_caller]
fn check_links(place: &Place, folder: &str) -> usize {
    let script = r#"
import html.parser, pathlib, sys
class Page(html.parser.HTMLParser):
    def handle_starttag(self, tag, attributes):
        self.ids |= {value for name, value in attributes if name == "id"}
        self.links += [value for name, value in attributes if name in ("href", "src")]
pages = {path.resolve(): Page() for path in pathlib.Path(sys.argv[1]).rglob("*.html")}
for path, page in pages.items():
    page.ids, page.links = {""}, []
    page.feed(path.read_text())
    assert "planted" not in page.ids, path
for path, page in pages.items():
    for link in page.links:
        name, _, anchor = link.partition("?")[0].partition('#')
        target = (path.parent / name).resolve() if name else path
        assert target.is_file() and (not anchor or anchor in pages[target].ids), (path, link)
print(len(pages))"#;
    run(place.process("python3").args(["-c", script, folder]))
        .exits(0)
        .stdout
        .trim()
        .parse()
        .unwrap()
}

/// Each case's name, with the tag and the message of what it holds.
fn junit_cases(place: &Place, file: &str) -> Value {
    let script = "import json, sys, xml.etree.ElementTree as xml
cases = xml.parse(sys.argv[1]).iter('testcase')
print(json.dumps({case.get('name'): [[part.tag, part.get('message')] for part in case] for case in cases}))";
    run(place.process("python3").args(["-c", script, file])).passed()
}

#[track_caller]
fn assert_inert(text: &str) {
    assert!(
        !text.contains(|c: char| c.is_control() && c != '\n' && c != '\t'),
        "{text:?}"
    );
    assert!(
        !text.contains("##[") && !text.lines().any(|line| line.trim_start().starts_with("::")),
        "{text}"
    );
}

#[test]
fn an_experiments_report_has_every_format_and_keeps_hostile_text_as_text() {
    let place = Place::new();
    let shown = experiment(&place);
    assert_eq!(
        place
            .run(&["report", "werror", "--out=out", "--json"])
            .passed()["index"],
        "out/index.html"
    );
    assert_eq!(
        serde_json::from_str::<Value>(&read(&place, "out/results.json")).unwrap(),
        shown
    );

    let builds: usize = shown["trials"]
        .as_array()
        .unwrap()
        .iter()
        .map(|trial| trial["attempts"].as_array().unwrap().len())
        .sum();
    assert_eq!(check_links(&place, "out"), 1 + 3 + builds);
    let index = read(&place, "out/index.html");
    assert!(
        index.contains("&lt;img id=planted src=x&gt;") && index.contains("unused variable"),
        "{index}"
    );

    let cases = junit_cases(&place, "out/junit.xml");
    assert_eq!(
        [&cases["untidy"][0][0], &cases["empty"][0][0]],
        ["failure", "skipped"]
    );
    assert_eq!(
        (
            cases["sound"].as_array().unwrap().len(),
            cases.as_object().unwrap().len()
        ),
        (0, 4)
    );
    assert!(
        cases[HOSTILE_NAME][0][1]
            .as_str()
            .unwrap()
            .contains(HOSTILE_MESSAGE),
        "{cases}"
    );

    let markdown = read(&place, "out/report.md");
    assert!(
        markdown.starts_with("## `werror`: 2 confirmed regressions"),
        "{markdown}"
    );
    assert!(
        markdown.contains(&format!(
            "````text\n> 3 | a.c:7:1: error: {HOSTILE_MESSAGE}"
        )),
        "{markdown}"
    );
    assert!(
        markdown.contains(&format!("``` {HOSTILE_NAME} ```")),
        "{markdown}"
    );
    [index, markdown, read(&place, "out/junit.xml")]
        .iter()
        .for_each(|text| assert_inert(text));

    place
        .run(&["report", "werorr", "--out=other", "--json"])
        .refused(2, "the nearest: werror");
    assert!(!place.path("other").exists());
    place
        .run(&["report", "werror", "--out=list", "--json"])
        .refused(2, "a folder that you can write");

    large_experiment(&place, 1001, 2);
    assert_eq!(
        place
            .run(&["report", "many", "--out=large", "--json"])
            .passed()["passes_left_out"],
        true
    );
    let mut with_pages: Vec<_> = fs::read_dir(place.path("large/trials"))
        .unwrap()
        .map(|each| each.unwrap().file_name())
        .collect();
    with_pages.sort();
    assert_eq!(with_pages, ["0", "1001", "1002"]);
    check_links(&place, "large");
    assert_eq!(
        junit_cases(&place, "large/junit.xml")
            .as_object()
            .unwrap()
            .len(),
        1003
    );
    assert!(read(&place, "large/report.md").contains("- `zlib1g-dev (Debian)`: 1 project"));
}

#[test]
fn an_earlier_reports_pages_and_logs_go_and_the_users_files_stay() {
    let place = Place::new();
    place
        .compiling_project("private", "echo confidential")
        .compiling_project("public", "");
    for (name, projects) in [
        ("earlier", &["public", "private"][..]),
        ("later", &["public"]),
    ] {
        place
            .run_experiment(name, projects, &["--from=host", "--to=host"])
            .passed();
    }
    let build = place.build(&["private", "--no-cache"]).passed();
    let report = |name: &str| place.run(&["report", name, "--out=out", "--json"]);
    let files_in = |folder: &str| {
        place
            .shell(&format!("cd {folder}; find . | sort"))
            .exits(0)
            .stdout
    };
    let own = [
        "notes-1.txt",
        "0123456789abcdef-1.html",
        "trials/1/notes.txt",
        "trials/9/index.html",
    ];
    report("earlier").passed();
    for name in own {
        place.write(&[(&format!("out/{name}"), "mine")]);
    }
    for name in [id(&build), "earlier", "later"] {
        report(name).passed();
        place.shell("rm -rf fresh").exits(0);
        place.run(&["report", name, "--out=fresh"]).exits(0);
        for name in own {
            place.write(&[(&format!("fresh/{name}"), "mine")]);
        }
        assert_eq!(files_in("out"), files_in("fresh"));
    }
    place.shell("grep -r confidential out").exits(1);

    place.write(&[("out/index.html", "mine")]);
    report("later").refused(2, "out/index.html is not part of a report");
}

#[test]
fn a_builds_report_has_each_round_and_outlives_a_lost_log() {
    let place = Place::new();
    place
        .shell(&format!(
            "cp -r '{}/tests/fixtures/format-1/store' home/",
            env!("CARGO_MANIFEST_DIR")
        ))
        .exits(0);
    let build = &place.run(&["list", "--json"]).passed()["builds"][0];
    place
        .run(&["report", &id(build)[..6], "--out=out"])
        .exits(0);
    assert_eq!(check_links(&place, "out"), 3);
    assert!(read(&place, "out/index.html").contains("+&nbsp;CUDA_ROOT="));
    assert!(
        read(&place, &format!("out/{}-1.txt", id(build)))
            .contains("Unable to find `include/cuda.h`")
    );
    assert!(read(&place, "out/report.md").contains("passed with 2 fixes"));
    assert_eq!(
        junit_cases(&place, "out/junit.xml")
            .as_object()
            .unwrap()
            .len(),
        1
    );

    fs::remove_dir_all(place.path("home/store/objects")).unwrap();
    place.run(&["report", id(build), "--out=lost"]).exits(0);
    let page = read(&place, &format!("lost/{}-1.html", id(build)));
    assert!(
        page.contains("missing header cuda.h") && page.contains("is missing or damaged"),
        "{page}"
    );
}

#[test]
fn build_and_explain_speak_markdown_and_github() {
    let place = Place::new();
    place.script_project("app", HOSTILE_SCRIPT);
    let in_a_job = |arguments: &[&str]| -> Ran {
        run(place
            .command(arguments)
            .env("GITHUB_STEP_SUMMARY", place.path("summary"))
            .env_remove("GITHUB_WORKSPACE"))
    };
    let built = in_a_job(&[
        "build",
        "app",
        "--no-cache",
        "--env=CFLAGS=-Werror",
        "--format=github",
    ])
    .exits(1);
    assert!(
        built
            .stdout
            .starts_with("::error file=app/a.c,line=7,title=compile error"),
        "{}",
        built.stdout
    );
    assert!(
        built
            .stdout
            .lines()
            .all(|line| line.starts_with("::error "))
            && !built.stdout.contains("##[")
    );
    assert_inert(&built.stderr);
    let of_the_build = read(&place, "summary");
    assert!(
        of_the_build.starts_with("## `app` failed in `build`")
            && of_the_build.contains(HOSTILE_MESSAGE)
    );

    place
        .shell("CFLAGS=-Werror sh app/build.sh >ci.log || true; echo 'Finished: SUCCESS' >good.log")
        .exits(0);
    let explained = in_a_job(&["explain", "ci.log", "--format=github"])
        .exits(0)
        .stdout;
    assert!(
        explained.starts_with("::error file=a.c,line=7,") && explained.contains("(ci.log, line 2)"),
        "{explained}"
    );
    let markdown = in_a_job(&["explain", "ci.log", "--format=markdown"])
        .exits(0)
        .stdout;
    assert_eq!(
        read(&place, "summary"),
        format!("{of_the_build}{markdown}\n")
    );
    assert!(
        markdown.contains("| ::stop-commands::x") && markdown.contains("Dismissed lines (1)"),
        "{markdown}"
    );
    assert_inert(&read(&place, "summary"));

    let both = place
        .run(&["explain", "good.log", "ci.log", "--format=markdown"])
        .exits(0)
        .stdout;
    assert!(
        both.starts_with("## `ci.log` failed") && both.contains("## `good.log`"),
        "{both}"
    );
    place
        .run(&["explain", "ci.log", "--format=markdown", "--json"])
        .refused(2, "cannot be used with");
}
