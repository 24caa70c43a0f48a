//! Extensions of other programs, each of which is built with its host's own tools.

use buildmend_model::{BuildSystem, Error, Request, Result, Stage, Step};

use super::{Folder, System, commands};

struct Host {
    /// The file that marks an extension, and a text in it.
    sign: (&'static str, &'static str),
    /// It gets the user's arguments.
    configure: &'static str,
    build: &'static str,
    test: Option<&'static str>,
}

const HOSTS: [Host; 4] = [
    Host {
        sign: ("config.m4", "PHP_NEW_EXTENSION"),
        configure: "phpize && ./configure",
        build: "make",
        test: None,
    },
    Host {
        sign: ("extconf.rb", "create_makefile"),
        configure: "ruby extconf.rb",
        build: "make",
        test: None,
    },
    Host {
        sign: ("Build.PL", "Build"),
        configure: "perl Build.PL",
        build: "./Build",
        test: Some("./Build test"),
    },
    // Debian's nginx-dev has as much of nginx's source as a module needs.
    Host {
        sign: ("config", "ngx_addon_name"),
        configure: "cp -R /usr/share/nginx/src nginx-source && cd nginx-source && ./configure --with-compat --add-dynamic-module=..",
        build: "make -C nginx-source -f objs/Makefile modules",
        test: None,
    },
];

fn host_of(folder: &Folder) -> Option<&'static Host> {
    HOSTS.iter().find(
        |Host {
             sign: (file, text), ..
         }| folder.read(file).is_some_and(|own| own.contains(text)),
    )
}

pub(super) fn is_one(folder: &Folder) -> bool {
    host_of(folder).is_some()
}

pub(super) fn read(folder: Folder, request: &Request) -> Result<Box<dyn System>> {
    let host = host_of(&folder).ok_or_else(|| {
        Error::input(
            "it is no extension of PHP, Ruby, Perl or nginx",
            "leave --system out, or say how it is built with --command",
        )
    })?;
    let configure = format!(r#"{} "$@""#, host.configure);
    let mut steps = vec![
        Step::new(Stage::Configure, ["sh", "-c", &configure, "sh"]).with(&request.arguments),
        Step::new(Stage::Build, host.build.split(' ')),
    ];
    steps.extend(
        host.test
            .map(|command| Step::new(Stage::Test, command.split(' '))),
    );
    Ok(commands::of_steps(BuildSystem::Extension, folder, steps))
}
