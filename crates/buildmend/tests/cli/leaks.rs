//! A secret of the user's reaches no build, store, page, report or export, and the home is the user's alone.

use serde_json::Value;

use crate::mirror::{BASIC, Mirror, SECRET};
use crate::mirrors::{newcomer, replace_crates_io};
use crate::support::{Place, each, id, run};

/// Searches the record, its log, its report, its exports and the store.
#[track_caller]
fn assert_nothing_keeps_the_secret(place: &Place, record: &Value) {
    let script = format!(
        r#"mkdir -p shown; "$BUILDMEND" report {id} --out=shown/site; "$BUILDMEND" log {id} >shown/log
        for format in lock sh github-actions; do "$BUILDMEND" export {id} --as=$format >shown/$format; done"#,
        id = id(record)
    );
    place
        .write(&[("shown/record", &record.to_string())])
        .shell(&script)
        .exits(0);
    assert_eq!(
        place
            .shell(&format!("grep -rlaE '{SECRET}' shown home/store"))
            .exits(1)
            .stdout,
        ""
    );
}

#[test]
fn a_build_sees_a_repositorys_history_and_none_of_its_credentials() {
    let place = Place::new();
    let search =
        format!("git remote -v; git describe --tags; git status -s; ! grep -rE '{SECRET}' .git");
    place
        .script_project("p", &format!("PATH=$PATH:/buildmend/env/bin; {search}"))
        .commit("p");
    let settings = "cd p; git tag v7; git remote add origin https://ann:sesame@code.example/a.git
        git config http.https://code.example/.extraheader 'X-Login: sesame'
        git config url.https://sesame@code.example/.insteadOf here:; echo https://sesame@code.example >.git/FETCH_HEAD
        cd ..; tar czf p.tar.gz p";
    place.shell(settings).exits(0);
    for source in ["p", "p.tar.gz"] {
        let recipe = format!("source.location = '{source}'\npackages.conda-forge = ['git']");
        let record = place
            .write(&[("r.toml", &recipe)])
            .build(&["r.toml", "--no-cache", "--no-repair"])
            .passed();
        let log = place.log(&record);
        assert!(
            log.contains("origin\thttps://code.example/a.git (fetch)") && log.ends_with("v7\n"),
            "{log}"
        );
        assert_nothing_keeps_the_secret(&place, &record);
    }
}

#[test]
fn a_token_in_an_archives_address_is_sent_and_not_kept() {
    let (mirror, place) = (Mirror::start(), Place::new());
    mirror
        .files()
        .script_project("p", "")
        .shell("tar czf p.tar.gz p")
        .exits(0);
    let record = place
        .build(&[
            &mirror.url("p.tar.gz?ref=v1&private_token=sesame"),
            "--no-cache",
        ])
        .passed();
    assert!(mirror.requests()[0].contains("private_token=sesame"));
    assert_eq!(record["source"], mirror.url("p.tar.gz?ref=v1"));
    assert_nothing_keeps_the_secret(&place, &record);

    place.run(&["replay", id(&record), "--no-cache"]).exits(0);
    assert_eq!(mirror.requests(), [""; 0]);
}

#[test]
fn a_password_in_a_git_dependency_is_not_kept_and_the_build_replays() {
    let (mirror, place) = (Mirror::start().asking_for(BASIC), newcomer(&[]));
    place.cargo_project("inner", "[workspace]", &[]);
    mirror.publish(place.path("inner"));
    let dependency = format!(
        "[dependencies]\ninner.git = '{}'\n[workspace]",
        mirror.url_with_login("project.git")
    );
    let record = place
        .cargo_project("app", &dependency, &[])
        .build(&["app"])
        .passed();
    assert!(place.log(&record).contains("Compiling inner"));
    assert_nothing_keeps_the_secret(&place, &record);

    place.write(&[("inner/src/lib.rs", "broken")]);
    mirror.publish(place.path("inner"));
    assert_nothing_keeps_the_secret(
        &place,
        &place.run(&["--json", "replay", "shown/lock"]).passed(),
    );
}

#[test]
fn a_secret_variable_reaches_the_build_and_nothing_else() {
    let place = Place::new().with("OWN", "sesame");
    place.script_project(
        "p",
        "echo $API_TOKEN $OWN; [ $(echo $API_TOKEN$OWN | wc -c) = 18 ]",
    );
    let record = place
        .build(&[
            "p",
            "--env=API_TOKEN=open-sesame",
            "--env=OWN",
            "--env=WITH_KEY=1",
        ])
        .passed();
    assert_eq!(each(&record["request"]["given"], "name"), ["WITH_KEY"]);
    assert_nothing_keeps_the_secret(&place, &record);

    let replay = |arguments: &[&str]| {
        run(place
            .command(&[&["replay"], arguments].concat())
            .env("API_TOKEN", "open-sesame"))
    };
    replay(&[id(&record)]).exits(0);
    // A lock does not get to choose among the caller's variables.
    assert!(
        replay(&["shown/lock"])
            .exits(1)
            .stderr
            .contains("--env API_TOKEN")
    );
    replay(&["shown/lock", "--env=API_TOKEN", "--env=OWN"]).exits(0);
    assert!(
        place
            .run(&["build", "p", "--env=UNSET_HERE"])
            .exits(2)
            .stderr
            .contains("UNSET_HERE is not set")
    );

    let options = [
        "--from=host",
        "--to=host",
        "--env=API_TOKEN=open-sesame",
        "--env=OWN",
    ];
    let experiment = place.run_experiment("x", &["p"], &options).passed();
    assert_eq!(each(&experiment["trials"], "verdict"), ["same-pass"]);
    place.run(&["report", "x", "--out=shown/x"]).exits(0);
    assert_nothing_keeps_the_secret(&place, &record);
}

#[test]
fn a_doubtful_variable_is_a_secret_and_a_path_or_a_flag_is_not() {
    let place = Place::new();
    let secrets = [
        "--env=MYSQL_PWD=sesame-1",
        "--env=SSHPASS=sesame-2",
        "--env=DB=host=db password=sesame-3",
    ];
    let plain = [
        "--env=BUILD_PWD=/home/ann/src",
        "--env=CFLAGS=-O1 -DKEY_SIZE=256",
    ];
    place.script_project("p", "echo $MYSQL_PWD $SSHPASS $DB; [ $SSHPASS ]");
    let record = place
        .build(&[&["p"], &secrets[..], &plain].concat())
        .passed();
    assert_eq!(
        each(&record["request"]["given"], "name"),
        ["BUILD_PWD", "CFLAGS"]
    );
    assert_nothing_keeps_the_secret(&place, &record);
}

#[test]
fn a_home_is_closed_to_other_users_even_if_it_was_open() {
    let place = newcomer(&[]);
    place.script_project("p", "exit 1");
    let open = "find home -perm /o+r \\( -type f -print -o -type d -perm /o+x \\) -o -prune";
    let build = r#"umask 022; "$BUILDMEND" build p --no-cache --no-repair >/dev/null || true"#;
    assert_eq!(place.shell(&format!("{build}; {open}")).stdout, "");
    assert_eq!(
        place
            .shell(&format!(
                r#"chmod -R go+rX home; "$BUILDMEND" list >/dev/null; {open}"#
            ))
            .stdout,
        ""
    );
}

#[test]
fn only_real_members_and_path_dependencies_are_copied_and_those_outside_are_named() {
    let place = Place::new();
    let manifest = "[dependencies]\nneeded.path = '../needed'\n[package.metadata.x]\npath = '../*'\n[workspace]\n";
    let script = r#"fn main() { assert!(!std::path::Path::new("../private").exists()); }"#;
    place.cargo_project("all/app", manifest, &[("build.rs", script)]);
    place
        .cargo_project("all/needed", "[workspace]", &[])
        .cargo_project("all/private", "[workspace]", &[]);
    let ran = place.build(&["all/app", "--no-repair"]).exits(0);
    assert!(ran.stderr.contains("all/needed too"), "{}", ran.stderr);
}

#[test]
fn a_build_sees_no_crate_or_checkout_but_those_of_its_own_lockfile() {
    let (mirror, place) = (Mirror::start(), newcomer(&[]));
    replace_crates_io(&place, &mirror.url("cargo/"), "");
    place.cargo_project("inner", "[workspace]", &[]);
    let private = format!(
        "[dependencies]\nstocked = '1'\ninner.git = '{}'\n[workspace]",
        mirror.publish(place.path("inner"))
    );
    place
        .cargo_project("private", &private, &[])
        .build(&["private"])
        .passed();

    let script = r#"fn main() {
        let search = "! find $CARGO_HOME | grep -E 'stocked|project' >&2 && ! grep -r stocked $CARGO_HOME >&2";
        assert!(std::process::Command::new("sh").args(["-c", search]).status().unwrap().success());
    }"#;
    place
        .cargo_project("nosy", "[workspace]", &[("build.rs", script)])
        .build(&["nosy", "--no-repair"])
        .passed();
}

#[test]
fn a_home_within_a_folder_that_builds_see_is_hidden_from_them() {
    let place = newcomer(&[]);
    let (kit, home, cargo) = (
        place.path("kit"),
        place.path("kit/home"),
        place.path("kit/cargo"),
    );
    let place = place.with("BUILDMEND_HOME", home).with("CARGO_HOME", cargo);
    place.write(&[("kit/cargo/credentials.toml", ""), ("kit/tool", "")]);
    place.script_project(
        "p",
        &format!("cd '{}'; [ \"$(find . -type f)\" = ./tool ]", kit.display()),
    );
    place
        .build(&["p", "--mount=kit", "--no-cache", "--no-repair"])
        .passed();
}

#[test]
fn credentials_go_only_to_submodules_of_the_sources_own_host_and_owner() {
    let (mirror, place) = (Mirror::start().asking_for(BASIC), Place::new());
    let helper =
        "[credential]\nhelper = \"!f() { echo username=ann; echo password=open@sesame; }; f\"\n";
    let settings = place.write(&[("gitconfig", helper)]).path("gitconfig");
    let place = place.with("GIT_CONFIG_GLOBAL", settings);
    let served = mirror.files();
    served.write(&[("part/file", "")]).commit("part");
    for (name, url) in [
        ("own", "../part.git".into()),
        ("climbs", "../../bo/part.git".into()),
        ("names", mirror.url("bo/part.git")),
    ] {
        served.script_project(name, "ls part/file").write(&[(
            &format!("{name}/.gitmodules"),
            &format!("[submodule \"part\"]\npath = part\nurl = {url}\n"),
        )]);
        served
            .shell(&format!("git clone -q part {name}/part"))
            .exits(0);
        served.commit(name);
    }
    let publish = "for to in ann/own ann/climbs ann/names ann/part bo/part; do
        git clone -q --bare ${to#*/} $to.git; done";
    served.shell(publish).exits(0);

    place
        .build(&[&mirror.url("ann/own.git"), "--no-cache"])
        .passed();
    for source in [
        mirror.url("ann/names.git"),
        mirror.url_with_login("ann/climbs.git"),
    ] {
        let record = place.build(&[&source, "--no-cache"]).failed();
        let cause = record["rounds"][0]["causes"][0]["text"].as_str().unwrap();
        assert!(cause.contains("without your credentials"), "{cause}");
        let requests = mirror.requests();
        let to_another: Vec<_> = requests
            .iter()
            .filter(|request| request.contains("/bo/"))
            .collect();
        assert!(
            !to_another.is_empty() && to_another.iter().all(|request| !request.contains(BASIC)),
            "{requests:?}"
        );
    }
}

#[test]
fn a_secret_among_the_arguments_is_refused_and_not_repeated() {
    let place = Place::new();
    let ran = place
        .script_project("p", "")
        .build(&["p", "--", "API_TOKEN=sesame123"]);
    assert!(!ran.stdout.contains("sesame123") && !ran.stderr.contains("sesame123"));
    ran.refused(2, "API_TOKEN seems to hold a secret");
}
