//! A process in the background, which is killed when its test ends.

use std::fs::{self, File};
use std::process::{Child, Command, Stdio};

use crate::support::{Ran, run, wait_until};

pub(crate) struct Running {
    child: Child,
    output: tempfile::TempDir,
}

impl Running {
    pub(crate) fn start(command: &mut Command) -> Self {
        let output = tempfile::tempdir().unwrap();
        let [stdout, stderr] =
            ["stdout", "stderr"].map(|name| File::create(output.path().join(name)).unwrap());
        Self {
            child: command
                .stdin(Stdio::null())
                .stdout(stdout)
                .stderr(stderr)
                .spawn()
                .unwrap(),
            output,
        }
    }

    pub(crate) fn signal(&self, name: &str) {
        run(Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())])).exits(0);
    }

    pub(crate) fn said(&self) -> String {
        fs::read_to_string(self.output.path().join("stderr")).unwrap()
    }

    pub(crate) fn printed(&self) -> String {
        fs::read_to_string(self.output.path().join("stdout")).unwrap()
    }

    #[track_caller]
    pub(crate) fn wait_to_hear(&self, words: &str) {
        wait_until(|| self.said().contains(words));
    }

    #[track_caller]
    pub(crate) fn finish(mut self) -> Ran {
        let child = std::cell::RefCell::new(&mut self.child);
        wait_until(|| child.borrow_mut().try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Ran {
            code,
            stdout: self.printed(),
            stderr: self.said(),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("process {} said:\n{}", self.child.id(), self.said());
        }
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}
