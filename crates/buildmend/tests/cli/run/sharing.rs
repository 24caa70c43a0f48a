//! `save`, and `buildmend.toml`.

use super::{NEEDS_DOTCONF, in_app};
use crate::support::Place;

#[test]
fn a_colleague_starts_from_what_was_saved() {
    let place = Place::new();
    place.write(&[
        (
            "app/Makefile",
            "all:\n\tcc app.c -o app -ldotconf\n\ttest $$MODE = fast",
        ),
        ("app/app.c", NEEDS_DOTCONF),
        (
            "app/buildmend.toml",
            "\u{feff}# ours\r\n[env]\r\nMODE = 'fast'\r\n",
        ),
    ]);
    let saved = in_app(
        &place,
        r#"run -- make >&2; rm app; "$BUILDMEND" save >&2; cat buildmend.toml"#,
    )
    .exits(0)
    .stdout;
    assert!(
        saved.contains("# ours") && saved.contains("\"libdotconf-dev\","),
        "{saved}"
    );

    let colleague = Place::new();
    colleague
        .shell(&format!("cp -r '{}' app", place.path("app").display()))
        .exits(0);
    colleague.commit("app");
    in_app(&colleague, "run --no-repair -- make").exits(0);
    for source in [
        "app",
        "app/buildmend.toml",
        &format!("file://{}", colleague.path("app").display()),
    ] {
        colleague
            .build(&[source, "--no-repair", "--no-cache"])
            .passed();
    }
    let dockerfile = in_app(
        &colleague,
        r#""$BUILDMEND" export buildmend.toml --as dockerfile"#,
    )
    .exits(0)
    .stdout;
    assert!(
        dockerfile.contains("libdotconf-dev") && dockerfile.contains("RUN make"),
        "{dockerfile}"
    );
    // A line that is taken out is gone.
    in_app(
        &place,
        "sed -i /libdotconf/d buildmend.toml; run --no-repair -- make",
    )
    .exits(2);
}

#[test]
fn a_strangers_file_reaches_neither_this_machines_paths_nor_a_host_nor_the_users_shell() {
    let place = Place::new();
    place.compiling_project("app", "");
    for (text, words) in [
        ("base = 'root:/'", "if you trust it"),
        ("base = 'oci:127.0.0.1:9/image'", "if you trust it"),
        ("toolchains = ['path:/opt']", "if you trust it"),
        ("mounts = ['/opt']", "unknown field"),
        ("allow-hosts = ['example.com']", "unknown field"),
        (
            "packages.debian = ['-oAPT::Update::Pre-Invoke=id']",
            "in buildmend.toml",
        ),
        ("base = ", "buildmend.toml"),
    ] {
        place.write(&[("app/buildmend.toml", text)]);
        place.build(&["app"]).refused(2, words);
        in_app(&place, "run --json -- true").refused(2, words);
    }
    place.write(&[("app/buildmend.toml", "env.PROMPT_COMMAND = 'touch ran'")]);
    place.build(&["app", "--no-cache"]).passed();
    let ran = place.run(&["env", "last"]).exits(0);
    assert!(
        !ran.stdout.contains("PROMPT_COMMAND") && ran.stderr.contains("also sets PROMPT_COMMAND")
    );
}

#[test]
fn a_recipe_of_that_name_is_still_a_recipe() {
    let place = Place::new();
    place.compiling_project("app", "test -n \"$A\"");
    place.write(&[("app/buildmend.toml", "source.location = '.'\nenv.A = '1'")]);
    place.build(&["app/buildmend.toml", "--no-cache"]).passed();
    in_app(&place, r#"run -- true; "$BUILDMEND" --json save"#).refused(2, "is a recipe");
}
