//! What the user might do about a cause that repair cannot mend, or may not.

use buildmend_build::Builder;
use buildmend_model::{Category, Cause, Ecosystem};
use buildmend_provision::cuda::VERSION_PACKAGE;

#[derive(Debug)]
pub(crate) struct Advice {
    pub(crate) note: String,
    /// An option of `build` that acts on it, with its value.
    pub(crate) option: Option<(&'static str, String)>,
}

impl Advice {
    pub(crate) fn on(cause: &Cause, builder: &Builder<'_>) -> Option<Self> {
        let is_torch = |name: &str| {
            cause.ecosystem == Some(Ecosystem::Python) && name.split('.').next() == Some("torch")
        };
        let is_cuda_held = builder
            .build_env
            .given()
            .iter()
            .any(|fix| fix.names_package(VERSION_PACKAGE))
            || builder.build_env.python.as_ref().is_some_and(|python| {
                python
                    .torch
                    .as_ref()
                    .is_some_and(|torch| torch.cuda.is_some())
            });
        if cause.subject.as_deref().is_some_and(is_torch) && builder.request.python.is_none() {
            Some(Self::to_name_an_environment())
        } else if cause.category == Category::VersionMismatch
            && cause.subject.as_deref() == Some("cuda")
            && is_cuda_held
        {
            let note =
                "the CUDA version is held by your --toolchain or your torch, and repair does not change that"
                    .into();
            Some(Self { note, option: None })
        } else {
            None
        }
    }

    fn to_name_an_environment() -> Self {
        let set = |name: &&str| std::env::var(name).ok().filter(|path| !path.is_empty());
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"].iter().find_map(set);
        let next = match &active {
            Some(path) => {
                format!(
                    "to use your active environment, add --python {}",
                    buildmend_model::shell::quoted(path)
                )
            }
            None => "no environment is active, so name yours with --python PATH".into(),
        };
        let note = format!(
            "this project imports torch without declaring it, and works only with the torch that it is built against: {next}"
        );
        Self {
            note,
            option: Some(("--python", active.unwrap_or_else(|| "PATH".into()))),
        }
    }
}
