//! Landlock's sandbox names the calls that bubblewrap would have allowed, and no others.
#![expect(clippy::unwrap_used, reason = "a helper's panic is its test's failure")]

use buildmend_model::Reporter;
use buildmend_sandbox::{Job, Mount, Sandbox};
use camino::Utf8Path;

const HEADERS: &str = "#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <netdb.h>
#include <sys/inotify.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>
";

/// Compiles and runs `statements`, and then `script`, in the sandbox.
fn refused_calls(statements: &str, script: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = Utf8Path::from_path(folder.path()).unwrap();
    let work = folder.join("work");
    std::fs::create_dir(&work).unwrap();
    std::fs::write(
        work.join("main.c"),
        format!("{HEADERS}int main(void) {{ {statements} }}"),
    )
    .unwrap();
    let mut mounts = Mount::system("/".into());
    mounts.extend(Mount::mirror(
        "/etc/alternatives".into(),
        "/etc/alternatives".into(),
    ));
    mounts.push(Mount::writable(work, "/work"));
    let job = Job::new(
        [
            "sh",
            "-ec",
            &format!("cd /work; cc main.c; ./a.out; {script}"),
        ],
        mounts,
    );
    let finished = Sandbox::probe_landlock(folder, "job")
        .unwrap()
        .run(&job, &Reporter::silent())
        .unwrap();
    assert!(finished.passed(), "{}", finished.text());
    finished.refused_calls.into_iter().collect()
}

#[test]
fn what_cannot_work_is_named() {
    let statements = r#"
        assert(ptrace(PTRACE_TRACEME, 0, 0, 0) < 0 && errno == EPERM);
        assert(inotify_init1(0) < 0 && errno == ENOSYS);
        assert(socket(AF_ALG, SOCK_SEQPACKET, 0) < 0);
        assert(setxattr("main.c", "user.own", "", 0, 0) < 0);
        assert(open("/proc/self/mem", O_RDONLY) < 0);"#;
    assert_eq!(
        refused_calls(statements, ""),
        [
            "inotify_init1",
            "open(/proc/N/mem)",
            "ptrace",
            "setxattr",
            "socket(AF_ALG)"
        ]
    );
}

/// Docker's own filter refuses some of them. A filter that the job sets stands in for that.
#[test]
fn a_call_is_named_even_if_another_filter_refuses_it() {
    let statements = r#"
        struct sock_filter steps[] = {
            BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
            BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_keyctl, 0, 1),
            BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | EPERM),
            BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        };
        assert(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, steps}) == 0);
        assert(syscall(SYS_keyctl, -1) < 0);"#;
    assert_eq!(refused_calls(statements, ""), ["keyctl"]);
}

#[test]
fn what_bubblewrap_refuses_too_or_what_programs_do_without_is_not_named() {
    let statements = r#"
        struct addrinfo *found;
        assert(socket(AF_PACKET, SOCK_RAW, 0) < 0 && errno == EPERM);
        assert(mount("none", "/work", "tmpfs", 0, 0) < 0 && errno == EPERM);
        assert(syscall(SYS_clone3, 0, 0) < 0 && errno == ENOSYS);
        getaddrinfo("127.0.0.1", "8080", &(struct addrinfo){.ai_flags = AI_ADDRCONFIG | AI_NUMERICHOST}, &found);
        struct sockaddr_un log = {AF_UNIX, "/work/no-log"};
        assert(connect(socket(AF_UNIX, SOCK_DGRAM, 0), (void *)&log, sizeof log) < 0 && errno == ENOENT);"#;
    let script = "cp -a main.c b; install b c; sed -i s/a/b/ c; tar -cf t b; tar -xf t; ls -l; nproc; bash -c 'kill -0 $$'";
    assert_eq!(refused_calls(statements, script), [""; 0]);
}

/// This kernel may know them, and they would show or change what is outside.
#[test]
fn calls_that_are_in_no_list_are_absent() {
    let statements = r#"
        int statmount = 457, listmount = 458, getxattrat = 464;
        int numbers[] = {SYS_lookup_dcookie, SYS_quotactl_fd, SYS_process_madvise, statmount, listmount, getxattrat};
        for (int i = 0; i < 6; i++) assert(syscall(numbers[i], -1, 0, 0, 0, 0, 0) < 0 && errno == ENOSYS);"#;
    assert_eq!(refused_calls(statements, ""), [""; 0]);
}
