//! Folders and files as people have them.

use crate::support::{Place, each, id};

#[test]
fn spaces_accents_and_punctuation_in_every_path_change_nothing() {
    let place = Place::new();
    let home = place.path("chez moi, été: 100%");
    std::fs::rename(place.path("home"), &home).unwrap();
    let place = place.with("BUILDMEND_HOME", home);
    let manifest =
        "[package]\nname = 'outil'\nversion = '0.1.0'\n[dependencies]\nitoa = '1'\n[workspace]";
    let patch = "--- \"a/src/donn\\303\\251es 1.txt\"\n+++ \"b/src/donn\\303\\251es 1.txt\"\n@@ -1 +1 @@\n-avant\n+après\n";
    place.write(&[
        ("mes projets/Größe [1]/Cargo.toml", manifest),
        (
            "mes projets/Größe [1]/src/main.rs",
            r#"fn main() { print!(include_str!("données 1.txt")); }"#,
        ),
        ("mes projets/Größe [1]/src/données 1.txt", "avant\n"),
        ("mes projets/réparé 1.patch", patch),
        (
            "mes projets/ma recette é.toml",
            "source = { location = 'Größe [1]', patches = ['réparé 1.patch'] }",
        ),
    ]);
    let record = place
        .build(&["mes projets/ma recette é.toml", "--out", "livré ici"])
        .passed();
    assert_eq!(place.shell("'livré ici/outil'").exits(0).stdout, "après\n");
    place.write(&[(
        "verrou é.json",
        &place
            .run(&["export", id(&record), "--as=lock"])
            .exits(0)
            .stdout,
    )]);
    place.run(&["replay", "verrou é.json", "--json"]).passed();
}

#[test]
fn gigabytes_of_output_are_left_behind_and_too_much_else_is_refused_at_once() {
    let place = Place::new();
    place
        .script_project(
            "big",
            "test -z \"$(find . -name huge)\" && test -e vendor/kept",
        )
        .write(&[
            ("big/.gitignore", "/runs"),
            ("big/vendor/.gitignore", "huge"),
            ("big/vendor/kept", ""),
            ("big/target/CACHEDIR.TAG", ""),
            ("big/cmake out/CMakeCache.txt", ""),
        ]);
    let fill = "cd big; git init -q; git init -q vendor; mkdir runs; truncate -s 40G {runs,vendor,target,cmake\\ out}/huge";
    place.shell(fill).exits(0);
    place.build(&["big", "--no-cache"]).passed();

    // Were the file copied before it is counted, this limit would end the program.
    let ran = place.shell(r#"rm big/.gitignore; ulimit -f 10000; "$BUILDMEND" build big --json"#);
    ran.refused(2, "big/runs/huge");
}

#[test]
fn a_recipe_is_read_as_people_write_it() {
    let place = Place::new();
    let recipe = "source.location = 'plain'\nbuild = { system = 'Make', mode = 'Build' }\n[env]\nJOBS = 4\nFAST = true\n";
    place
        .script_project("plain", "")
        .write(&[("plain.toml", recipe)]);
    assert_eq!(
        each(
            &place.build(&["plain.toml", "--no-cache"]).passed()["request"]["given"],
            "value"
        ),
        ["true", "4"]
    );
    place
        .write(&[("plain.toml", &format!("{recipe}CUDA = 12.10"))])
        .build(&["plain.toml"])
        .refused(2, "text in quotes");
}
