//! A fix as records, locks and JSON keep it: a kind, a name and a value.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::action::{Action, PackageSpec, Patch, Variable};
use super::{AS_OF, Fix};
use crate::Origin;

const JOBS: &str = "jobs";

const OTHER_SYSTEM: &str = "other-system";
const INSTRUCTIONS: &str = "instructions";
const RUN_FIRST: &str = "run-first";
const BASE: &str = "base";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Kind {
    Package,
    Env,
    Pin,
    Flag,
    Plan,
    Argument,
    Patch,
}

/// The keys of remembered fixes are hashes of this, so its fields keep their order.
#[derive(Serialize, Deserialize)]
struct Stored {
    kind: Kind,
    name: String,
    value: String,
    #[serde(default)]
    verified: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    origin: Option<Origin>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    workaround: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hides: Option<String>,
}

impl Stored {
    fn of(fix: &Fix) -> Self {
        let Fix {
            action,
            verified,
            workaround,
            hides,
        } = fix.clone();
        let origin = action.origin();
        let (kind, name, value) = match action {
            Action::Install(spec) => (Kind::Package, spec.name, spec.versions),
            Action::Pin(spec) => (Kind::Pin, spec.name, spec.versions),
            Action::PinToDate { date, .. } => (Kind::Pin, AS_OF.into(), date),
            Action::LimitJobs(count) => (Kind::Pin, JOBS.into(), count.to_string()),
            Action::SetVariable(variable) => (Kind::Env, variable.name, variable.value),
            Action::AddFlags { variable, flags } => (Kind::Flag, variable.name().into(), flags),
            Action::ChangePlan(change) => (Kind::Plan, change.name().into(), String::new()),
            Action::UseOtherSystem(system) => {
                (Kind::Plan, OTHER_SYSTEM.into(), system.name().into())
            }
            Action::FollowInstructions(origin) => (Kind::Plan, INSTRUCTIONS.into(), origin),
            Action::RunFirst(script) => (Kind::Plan, RUN_FIRST.into(), script),
            Action::UseOlderBase(base) => (Kind::Pin, BASE.into(), base.to_string()),
            Action::Patch(patch) => (Kind::Patch, patch.name, patch.text),
            Action::AddArgument(argument) => (Kind::Argument, argument, String::new()),
        };
        Self {
            kind,
            name,
            value,
            verified,
            origin,
            workaround,
            hides,
        }
    }

    /// None for a combination that stands for nothing, as a damaged lock may hold.
    fn action(&self) -> Option<Action> {
        let (name, value) = (self.name.as_str(), self.value.as_str());
        Some(match (self.kind, self.origin) {
            (Kind::Package, Some(origin)) => Action::Install(PackageSpec::new(origin, name, value)),
            (Kind::Pin, Some(origin)) if name == AS_OF => Action::PinToDate {
                origin,
                date: value.into(),
            },
            (Kind::Pin, Some(origin)) => Action::Pin(PackageSpec::new(origin, name, value)),
            (Kind::Pin, None) if name == JOBS => Action::LimitJobs(value.parse().ok()?),
            (Kind::Pin, None) if name == BASE => Action::UseOlderBase(value.parse().ok()?),
            (Kind::Patch, None) => Action::Patch(Patch {
                name: name.into(),
                text: value.into(),
            }),
            (Kind::Env, None) => Action::SetVariable(Variable::new(name, value)),
            (Kind::Flag, None) => Action::AddFlags {
                variable: variant(name)?,
                flags: value.into(),
            },
            (Kind::Plan, None) if name == OTHER_SYSTEM => Action::UseOtherSystem(variant(value)?),
            (Kind::Plan, None) if name == INSTRUCTIONS => Action::FollowInstructions(value.into()),
            (Kind::Plan, None) if name == RUN_FIRST => Action::RunFirst(value.into()),
            (Kind::Plan, None) => Action::ChangePlan(variant(name)?),
            (Kind::Argument, None) => Action::AddArgument(name.into()),
            _ => return None,
        })
    }
}

fn variant<'de, T: Deserialize<'de>>(name: &str) -> Option<T> {
    T::deserialize(de::value::StrDeserializer::<de::value::Error>::new(name)).ok()
}

impl Serialize for Fix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Stored::of(self).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Fix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = Stored::deserialize(deserializer)?;
        let Some(action) = stored.action() else {
            return Err(de::Error::custom(format!(
                "the fix `{}` has an odd form",
                stored.name
            )));
        };
        Ok(Self {
            action,
            verified: stored.verified,
            workaround: stored.workaround,
            hides: stored.hides,
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn stored(kind: &str, name: &str, value: &str, origin: Option<&str>) -> Value {
        let mut object = json!({ "kind": kind, "name": name, "value": value, "verified": true });
        if let Some(origin) = origin {
            object["origin"] = origin.into();
        }
        object
    }

    #[test]
    fn each_stored_form_is_read_as_its_action_and_written_back_unchanged() {
        for (object, words) in [
            (
                stored("package", "fmt", "11", Some("conda-forge")),
                "fmt 11 (conda-forge)",
            ),
            (
                stored("pin", "cython", "<3", Some("pypi")),
                "cython held at <3",
            ),
            (
                stored("pin", "as-of", "2020-01-02", Some("pypi")),
                "PyPI dependencies as of 2020-01-02",
            ),
            (stored("pin", "jobs", "1", None), "jobs held at 1"),
            (
                stored("pin", "base", "debian:bullseye", None),
                "the base debian:bullseye",
            ),
            (stored("patch", "a.c", "--- a/a.c", None), "a patch to a.c"),
            (
                stored("env", "CPATH", "/usr/include/a", None),
                "CPATH=/usr/include/a",
            ),
            (stored("flag", "CXXFLAGS", "-w", None), "CXXFLAGS += -w"),
            (stored("plan", "serial-make", "", None), "make with one job"),
            (
                stored("plan", "other-system", "make", None),
                "make in place of its first build system",
            ),
            (
                stored("plan", "run-first", "boot.sh", None),
                "its script boot.sh, run first",
            ),
            (
                stored("plan", "instructions", "README, line 3", None),
                "the commands of README, line 3",
            ),
            (
                stored("argument", "QT+=widgets", "", None),
                "the argument QT+=widgets",
            ),
        ] {
            let fix: Fix = serde_json::from_value(object.clone()).unwrap();
            assert_eq!(fix.to_string(), words);
            assert_eq!(serde_json::to_value(fix).unwrap(), object);
        }
    }

    #[test]
    fn every_change_of_plan_keeps_its_name() {
        let names = "autoreconf new-config-scripts keep-generated serial-make bash cmake-with-make runnable-scripts make-linux \
            known-architectures torch-cuda-libraries any-numpy";
        for name in names.split(' ') {
            let object = stored("plan", name, "", None);
            let fix: Fix = serde_json::from_value(object.clone()).unwrap();
            assert_eq!(serde_json::to_value(fix).unwrap(), object);
        }
    }

    #[test]
    fn a_combination_that_stands_for_nothing_is_refused_by_name() {
        for object in [
            stored("package", "odd", "", None),
            stored("pin", "odd", "1", None),
            stored("env", "odd", "1", Some("pypi")),
            stored("flag", "odd", "-w", None),
            stored("plan", "odd", "", None),
        ] {
            let error = serde_json::from_value::<Fix>(object).unwrap_err();
            assert_eq!(error.to_string(), "the fix `odd` has an odd form");
        }
    }
}
