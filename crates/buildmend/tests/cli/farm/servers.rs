//! A farm's two servers.

use std::fs;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::background::Running;
use crate::support::{Place, downloads, from_debian, wait_until};

pub(super) const KEY: &str = "farmhand";
pub(super) const SECRET: &str = "hay-in-the-loft";

static NATS_SERVER: LazyLock<String> = LazyLock::new(|| {
    std::env::var("NATS_SERVER")
        .unwrap_or_else(|_| from_debian("nats-server") + "/usr/sbin/nats-server")
});

/// A prefix that outlives the place that made it.
pub(super) static TOOLS: LazyLock<PathBuf> = LazyLock::new(|| {
    let (place, kept) = (
        Place::new(),
        downloads().join(format!("farm-tools-{}", env!("CARGO_PKG_VERSION"))),
    );
    if !kept.is_dir() {
        let bin = place.tools(&["minio-server", "openssl"]);
        // Another test process may have got there first.
        let _ = fs::rename(bin.parent().unwrap(), &kept);
    }
    kept.join("bin")
});

/// One that can be stopped, and started again with its port and its files.
pub(super) struct Server {
    pub(super) port: u16,
    command: Command,
    is_ready: fn(&Running, u16) -> bool,
    running: Option<Running>,
}

impl Server {
    pub(super) fn nats(folder: &Path, options: &[&str]) -> Self {
        let (port, mut command) = (free_port(), Command::new(&*NATS_SERVER));
        fs::create_dir_all(folder).unwrap();
        command
            .current_dir(folder)
            .args(["-a", "127.0.0.1", "-p", &port.to_string(), "-sd", "data"])
            .args(options);
        Self {
            port,
            command,
            is_ready: |nats, _| nats.said().contains("Server is ready"),
            running: None,
        }
        .started()
    }

    /// With the bucket `farm`.
    pub(super) fn s3(folder: &Path) -> Self {
        let (port, mut command) = (free_port(), Command::new(TOOLS.join("minio")));
        fs::create_dir_all(folder.join("data/farm")).unwrap();
        command
            .current_dir(folder)
            .env_clear()
            .env("HOME", folder)
            .env("PATH", "/usr/bin:/bin");
        command.envs([("MINIO_ROOT_USER", KEY), ("MINIO_ROOT_PASSWORD", SECRET)]);
        command.envs([("MINIO_UPDATE", "off"), ("MINIO_BROWSER", "off")]);
        command.args([
            "server",
            "data",
            "--quiet",
            "--address",
            &format!("127.0.0.1:{port}"),
        ]);
        let is_ready = |_: &Running, port| get(port, "/minio/health/cluster").contains(" 200 ");
        Self {
            port,
            command,
            is_ready,
            running: None,
        }
        .started()
    }

    fn started(mut self) -> Self {
        self.start();
        self
    }

    pub(super) fn start(&mut self) {
        let running = self.running.insert(Running::start(&mut self.command));
        wait_until(|| (self.is_ready)(running, self.port));
    }

    pub(super) fn kill(&mut self) {
        self.running = None;
    }
}

/// Gives `command` this S3 server and its keys, and none of the caller's own settings for either server.
pub(super) fn with_s3(mut command: Command, port: u16) -> Command {
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("AWS_") || name.starts_with("NATS_"))
    {
        command.env_remove(name);
    }
    let no_proxy = format!(
        "127.0.0.1,{}",
        std::env::var("no_proxy").unwrap_or_default()
    );
    command.envs([("no_proxy", &no_proxy), ("NO_PROXY", &no_proxy)]);
    command.envs([
        ("AWS_ACCESS_KEY_ID", KEY),
        ("AWS_SECRET_ACCESS_KEY", SECRET),
    ]);
    command.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}"));
    command
}

/// Below the ports that the kernel hands out, so that no connection takes it while its server is down.
pub(super) fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || {
        (12_000 + (std::process::id() % 200 * 100 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000)
            as u16
    };
    std::iter::repeat_with(next)
        .find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok())
        .unwrap()
}

/// The whole answer, or nothing.
pub(super) fn get(port: u16, path: &str) -> String {
    let ask = || {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", port))?, String::new());
        write!(
            stream,
            "GET {path} HTTP/1.0\r\nHost: 127.0.0.1:{port}\r\n\r\n"
        )?;
        stream.read_to_string(&mut answer).map(|_| answer)
    };
    ask().unwrap_or_default()
}
