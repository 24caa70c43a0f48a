//! A conda environment file. It can hold packages and plain variables; comments say the rest.

use buildmend_model::shell::between_quotes;
use buildmend_model::{Fix, Layer, Origin};
use buildmend_provision::{cuda, layout};

use super::{comment, packages};
use crate::portable::{FILES, Portable, relocated};
use crate::supplied::Supplied;

pub(super) fn environment(portable: &Portable<'_>, supplied: &Supplied) -> String {
    let earlier = portable.earlier;
    // JSON's strings are YAML's too.
    let text = |value: &str| serde_json::Value::from(value).to_string();
    let mut file = comment("Create it with `conda env create --file THIS_FILE`.");
    file.extend(
        portable
            .what_only_scripts_carry()
            .iter()
            .map(|caveat| comment(&format!("Note: {caveat}."))),
    );
    let mut debian = portable.names_from(Origin::Debian);
    debian.extend(packages::lacking(supplied, &debian));
    if let names @ [_, ..] = debian.as_slice() {
        file += &comment(&format!(
            "It also needs, from the system: sudo apt-get install {}",
            names.join(" ")
        ));
    }
    for pin in earlier.fixes.iter().filter(|fix| {
        fix.is_of_dependencies()
            || fix.adds_flags()
            || fix.changes_the_plan()
            || fix.as_argument().is_some()
    }) {
        file += &comment(&format!("It also needs {pin}; `--as sh` carries that."));
    }
    let mut variables = portable.variables([].into_iter());
    // conda runs no script that would lay the toolkit out, so these lead to its own folder.
    let target = format!(
        "{}/targets/{}",
        layout::PREFIX,
        earlier.resolved_env.platform.cuda_target()
    );
    for (name, value) in &mut variables {
        let root = if ["CUDAToolkit_ROOT", "CUDACXX"].contains(&name.as_str()) {
            layout::PREFIX
        } else {
            &target
        };
        let libraries = relocated(
            value,
            &format!("{}/lib64", cuda::IN_THE_PREFIX),
            &format!("{target}/lib"),
        );
        *value = relocated(&libraries, cuda::IN_THE_PREFIX, root);
    }
    variables.retain(|name, value| name != "PATH" && !value.starts_with(FILES));
    let (of_prefix, plain): (Vec<_>, Vec<_>) = variables.iter().partition(|(name, value)| {
        value.contains(layout::PREFIX) || Fix::env(name, "").is_search_path()
    });
    if !of_prefix.is_empty() {
        file += &comment(
            "conda cannot write its own folder into a variable, so once it is active, run:",
        );
    }
    for (name, value) in of_prefix {
        let value =
            between_quotes(&relocated(value, layout::PREFIX, "\0")).replace('\0', "$CONDA_PREFIX");
        file += &comment(&format!("  conda env config vars set {name}=\"{value}\""));
    }

    let is_wanted = |layer, name: &str, requested| {
        (requested && name != "uv") || (layer == Layer::Conda && name == cuda::VERSION_PACKAGE)
    };
    let layers = portable
        .conda_layers()
        .into_iter()
        .flat_map(|(layer, packages)| packages.iter().map(move |package| (layer, package)));
    let packages = layers
        .filter(|(layer, package)| is_wanted(*layer, &package.name, package.requested))
        .map(|(_, package)| {
            // Alone, these two lack the usual names of their programs.
            let name = if package.name.starts_with("gxx_impl") {
                "gxx"
            } else if package.name == "clang" {
                "clangxx"
            } else {
                &package.name
            };
            format!("\n  - {}", text(&format!("{name}={}", package.version)))
        });
    let of_the_base = portable
        .tools_of_the_base()
        .into_iter()
        .map(|name| format!("\n  - {}", text(name)));
    let pip =
        (!earlier.resolved_env.layer(Layer::Python).is_empty()).then(|| "\n  - pip".to_owned());
    let dependencies = Some(packages.chain(of_the_base).chain(pip).collect::<String>())
        .filter(|list| !list.is_empty())
        .unwrap_or_else(|| " []".into());
    file += &format!(
        "name: {}\nchannels:\n  - conda-forge\n  - nodefaults\ndependencies:{dependencies}\n",
        text(&format!("{}-build", earlier.project.label()))
    );
    if !plain.is_empty() {
        file += "variables:\n";
    }
    plain.iter().fold(file, |file, (name, value)| {
        file + &format!("  {}: {}\n", text(name), text(value))
    })
}
