//! Ends every sandbox when buildmend ends, however that happens.
//!
//! bubblewrap dies with its parent, but while it starts, its child waits for it with no such tie, and would wait for ever.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

/// The leader of the process group that sandboxes start in. It kills the group once nobody holds its input open.
#[derive(Debug)]
pub(crate) struct Reaper(Child);

impl Reaper {
    pub(crate) fn start() -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", "read -r _; kill -s KILL 0"])
            .env_clear()
            .current_dir("/")
            .process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .map(Self)
    }

    /// That also keeps Ctrl-C from `command`: it must reach buildmend alone, which then ends the job in order.
    pub(crate) fn adopt<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.process_group(self.0.id().cast_signed())
    }
}

impl Drop for Reaper {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.0.wait();
    }
}
