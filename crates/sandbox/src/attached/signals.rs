//! Passes the signals that buildmend gets on to a job.

use std::io;

use rustix::process::{Pid, Signal, getpid, kill_process, kill_process_group};
use signal_hook::consts::{
    SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2, SIGWINCH,
};
use signal_hook::iterator::{Handle, Signals};

use super::terminal::Terminal;

const TO_END: [i32; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];

pub(super) struct Forwarding(Signals);

impl Forwarding {
    /// Those that come before the job has started wait for it.
    pub(super) fn begin() -> io::Result<Self> {
        let others = [SIGUSR1, SIGUSR2, SIGWINCH, SIGTSTP, SIGCONT];
        Signals::new(TO_END.into_iter().chain(others)).map(Self)
    }

    pub(super) fn with_its_stop(self) -> (Self, Handle) {
        let stop = self.0.handle();
        (self, stop)
    }

    /// Says whether one of them was to end the job.
    pub(super) fn forward(mut self, group: Option<Pid>, terminal: Option<&Terminal>) -> bool {
        let send = |signal| {
            for group in group
                .into_iter()
                .chain(terminal.and_then(Terminal::group_of_a_shell))
            {
                // It may have just ended.
                let _ = kill_process_group(group, signal);
            }
        };
        let mut was_to_end = false;
        for number in &mut self.0 {
            was_to_end |= TO_END.contains(&number);
            match number {
                SIGWINCH => terminal.into_iter().for_each(Terminal::follow_the_size),
                SIGTSTP => {
                    send(Signal::STOP);
                    terminal.into_iter().for_each(Terminal::give_back);
                    let _ = kill_process(getpid(), Signal::STOP);
                }
                SIGCONT => {
                    terminal.into_iter().for_each(Terminal::take_over);
                    send(Signal::CONT);
                }
                _ => Signal::from_named_raw(number).into_iter().for_each(send),
            }
        }
        was_to_end
    }
}
