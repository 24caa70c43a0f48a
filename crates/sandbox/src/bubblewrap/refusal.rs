//! Says why no sandbox starts, and which setting to change.

use buildmend_model::Error;

const PROFILE: &str = "/etc/apparmor.d/buildmend";

pub(crate) fn cannot_start(refusal: &str) -> Error {
    let setting =
        |name: &str| fs_err::read_to_string(format!("/proc/sys/{name}")).unwrap_or_default();
    let program = std::env::current_exe().unwrap_or_default();
    Error::machine(
        format!("bubblewrap cannot start: {}", refusal.trim()),
        remedy(setting, &program.to_string_lossy()),
    )
}

fn remedy(setting: impl Fn(&str) -> String, program: &str) -> String {
    if setting("kernel/apparmor_restrict_unprivileged_userns").trim() == "1" {
        // bubblewrap inherits it. A profile for bubblewrap itself would lift the rule for every program.
        let profile = format!(
            "abi <abi/4.0>, profile buildmend \"{program}\" flags=(unconfined) {{ userns, }}"
        );
        format!(
            "AppArmor restricts user namespaces here. To allow them for buildmend, run `echo {} | sudo tee {PROFILE} && \
             sudo apparmor_parser -r {PROFILE}`; for every program, `sudo sysctl \
             kernel.apparmor_restrict_unprivileged_userns=0`",
            shlex::try_quote(&profile).unwrap_or_default()
        )
    } else if setting("kernel/unprivileged_userns_clone").trim() == "0" {
        "user namespaces are off: run `sudo sysctl kernel.unprivileged_userns_clone=1`".into()
    } else if setting("user/max_user_namespaces").trim() == "0" {
        "user namespaces are off: run `sudo sysctl user.max_user_namespaces=16384`".into()
    } else {
        "bubblewrap needs user namespaces and a /proc of its own, and does not start in a chroot; start a container \
         with `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt \
         systempaths=unconfined`"
            .into()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_remedy_names_the_setting_that_stands_in_the_way() {
        let with = |set: &str, value: &str| {
            remedy(
                |name| if name == set { value } else { "" }.into(),
                "/opt/my tools/bm",
            )
        };
        let on_ubuntu = with("kernel/apparmor_restrict_unprivileged_userns", "1\n");
        assert!(
            on_ubuntu.contains(
                r#"profile buildmend "/opt/my tools/bm" flags=(unconfined) { userns, }' |"#
            )
        );
        assert!(
            with("kernel/unprivileged_userns_clone", "0\n").contains("unprivileged_userns_clone=1")
        );
        assert!(with("user/max_user_namespaces", "0\n").contains("max_user_namespaces=16384"));
        assert!(
            with("kernel/apparmor_restrict_unprivileged_userns", "0\n")
                .contains("seccomp=unconfined")
        );
    }
}
