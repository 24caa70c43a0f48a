//! Runs a trusted program so that it cannot start the code that it downloads.

mod watcher;

use std::io;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;

use libc::c_long;
use watcher::{Questions, Watcher};

use crate::child;
use crate::trace::{Listener, Memory};

const CALLS: [c_long; 2] = [libc::SYS_execve, libc::SYS_execveat];

/// A thread's try at starting a program.
struct Attempt {
    thread: u32,
    call: c_long,
    /// Where `execve` has the program's arguments.
    arguments_at: u64,
}

/// Where attempts wait for their answer.
enum Attempts {
    Notified(Listener),
    Traced(Questions),
}

/// Has `run` run `command`, whose program can start only what has an argument that `allows` accepts. Nothing untrusted
/// runs meanwhile, so nothing races the check. `run` must start no thread: only its own goes on during a check.
pub fn gated<T: Send>(
    mut command: Command,
    allows: impl Fn(&str) -> bool,
    run: impl FnOnce(&mut Command) -> T + Send,
) -> io::Result<T> {
    let program = Path::new(command.get_program()).canonicalize()?;
    child::end_with_its_parent(&mut command);
    let (ended, working) = io::pipe()?;
    let (send, receive) = mpsc::channel();
    // A filter binds the thread that sets it, for good, and whatever that starts.
    let filtered = move || {
        let _until_it_ends = working;
        let (attempts, _watcher) = match Listener::install(&CALLS) {
            Ok(listener) => (Attempts::Notified(listener), None),
            Err(_) => {
                let (watcher, questions) = Watcher::attach(&CALLS)?;
                (Attempts::Traced(questions), Some(watcher))
            }
        };
        let _ = send.send(attempts);
        Ok(run(&mut command))
    };
    let decide =
        |attempt: Attempt| attempt.is_by_another_than(&program) || attempt.has_an_argument(&allows);
    std::thread::scope(|scope| {
        let thread = scope.spawn(filtered);
        let served = match receive.recv() {
            Ok(Attempts::Notified(listener)) => serve(listener, &ended, decide),
            Ok(Attempts::Traced(questions)) => questions.serve(decide),
            // The thread has the reason.
            Err(_) => Ok(()),
        };
        served.and(
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        )
    })
}

impl Attempt {
    fn is_by_another_than(&self, program: &Path) -> bool {
        std::fs::read_link(format!("/proc/{}/exe", self.thread))
            .is_ok_and(|caller| caller != program)
    }

    fn has_an_argument(&self, allows: impl Fn(&str) -> bool) -> bool {
        if self.call != libc::SYS_execve {
            return false;
        }
        let arguments =
            Memory::of(self.thread).and_then(|mut memory| memory.texts(self.arguments_at));
        arguments.is_some_and(|all| all.iter().any(|argument| allows(argument)))
    }
}

fn serve(
    listener: Listener,
    ended: &io::PipeReader,
    decide: impl Fn(Attempt) -> bool,
) -> io::Result<()> {
    while let Some(call) = listener.next_call(ended)? {
        if decide(Attempt {
            thread: call.process,
            call: call.number,
            arguments_at: call.arguments[1],
        }) {
            listener.resume(&call)?;
        } else {
            listener.fail(&call, libc::EPERM)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::process::Stdio;
    use std::time::Duration;

    use super::*;

    fn output_of_a_gated_shell() -> Vec<u8> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "/bin/echo allowed; /bin/echo other; :"]);
        gated(shell, |argument| argument == "allowed", Command::output)
            .unwrap()
            .unwrap()
            .stdout
    }

    #[test]
    fn a_shell_starts_only_what_is_allowed() {
        assert_eq!(output_of_a_gated_shell(), b"allowed\n");
    }

    fn under_another_listener<T: Send + 'static>(work: fn() -> T) -> T {
        let filtered = move || {
            // If this fails, the machine has one already.
            let _other = Listener::install(&[libc::SYS_acct]);
            work()
        };
        std::thread::spawn(filtered).join().unwrap()
    }

    #[test]
    fn the_gate_holds_under_another_listener() {
        let output = under_another_listener(output_of_a_gated_shell);
        assert_eq!(output, b"allowed\n");
    }

    /// The answer is yes only if the gated thread gets past a stop meanwhile, as it must when it holds malloc's locks.
    fn output_when_the_answer_needs_the_gated_thread() -> Vec<u8> {
        let (is_asked, was_asked) = mpsc::channel();
        let (goes_on, went_on) = mpsc::channel();
        let allows = |_: &str| {
            let _ = is_asked.send(());
            went_on.recv_timeout(Duration::from_secs(30)).is_ok()
        };
        let run = move |shell: &mut Command| {
            let child = shell.stdout(Stdio::piped()).spawn().unwrap();
            was_asked.recv().unwrap();
            // Even a signal that is ignored stops a traced thread.
            signal_hook::low_level::raise(libc::SIGURG).unwrap();
            let _ = goes_on.send(());
            child.wait_with_output().unwrap().stdout
        };
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "/bin/pwd; :"]).current_dir("/");
        gated(shell, allows, run).unwrap()
    }

    #[test]
    fn the_gated_thread_goes_on_while_an_answer_is_awaited() {
        let output = under_another_listener(output_when_the_answer_needs_the_gated_thread);
        assert_eq!(output, b"/\n");
    }
}
