//! A registry on loopback that has one crate, one wheel and its sdist, and one conda package. It serves as a proxy too.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::{fs, thread};

use crate::support::Place;

/// As it stands in an address, and in a header.
pub(crate) const LOGIN: &str = "ann:open%40sesame";
pub(crate) const BASIC: &str = "Basic YW5uOm9wZW5Ac2VzYW1l";
/// A pattern for every form of that password.
pub(crate) const SECRET: &str = "sesam[e]|YW5uOm9wZW5Ac2VzYW1[l]";

const STOCK: &str = include_str!("stock_mirror.py");

/// What happens to each download of a package. Indexes are always served whole.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Mishap {
    #[default]
    None,
    /// Half of it is sent, and the connection is closed.
    Cut,
    /// Half of it is sent, and then nothing.
    Stall,
    Garble,
}

#[derive(Default)]
struct State {
    authorization: Option<String>,
    mishap: Mishap,
    has_stalled: bool,
    /// The head of each request.
    requests: Vec<String>,
}

pub(crate) struct Mirror {
    pub(crate) address: SocketAddr,
    state: Arc<Mutex<State>>,
    files: Place,
}

impl Mirror {
    pub(crate) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, files, state) = (
            listener.local_addr().unwrap(),
            Place::with_empty_home(),
            Arc::default(),
        );
        files
            .write(&[("stock.py", STOCK)])
            .shell(&format!("python3 stock.py http://{address}"))
            .exits(0);
        let (folder, shared): (PathBuf, Arc<Mutex<State>>) = (files.path(""), Arc::clone(&state));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (folder, state) = (folder.clone(), Arc::clone(&shared));
                // A client may hang up at any moment.
                thread::spawn(move || drop(answer(stream, &folder, &state)));
            }
        });
        Self {
            address,
            state,
            files,
        }
    }

    pub(crate) fn asking_for(self, authorization: &str) -> Self {
        self.state.lock().unwrap().authorization = Some(authorization.into());
        self
    }

    /// Has its Cargo index say so, without which Cargo sends no token.
    pub(crate) fn asking_cargo_for(self, authorization: &str) -> Self {
        self.files
            .shell(r#"sed -i 's/^{/{"auth-required": true, /' cargo/config.json"#)
            .exits(0);
        self.asking_for(authorization)
    }

    /// Commits what `folder` holds, and serves that repository. Gives its address.
    pub(crate) fn publish(&self, folder: PathBuf) -> String {
        let git = format!(
            "git --git-dir=project.git --work-tree='{}'",
            folder.display()
        );
        let script = format!(
            "git init -q --bare project.git; {git} add -A
            {git} -c user.name=Test -c user.email=test@example.com commit -qm more"
        );
        self.files.shell(&script).exits(0);
        self.url("project.git")
    }

    /// Its files, to which a test may add.
    pub(crate) fn files(&self) -> &Place {
        &self.files
    }

    pub(crate) fn suffer(&self, mishap: Mishap) {
        let mut state = self.state.lock().unwrap();
        (state.mishap, state.has_stalled) = (mishap, false);
    }

    pub(crate) fn has_stalled(&self) -> bool {
        self.state.lock().unwrap().has_stalled
    }

    pub(crate) fn url(&self, path: &str) -> String {
        format!("http://{}/{path}", self.address)
    }

    pub(crate) fn url_with_login(&self, path: &str) -> String {
        format!("http://{LOGIN}@{}/{path}", self.address)
    }

    /// Those since the last call.
    pub(crate) fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

fn answer(mut stream: TcpStream, folder: &Path, state: &Mutex<State>) -> std::io::Result<()> {
    let mut request = BufReader::new(stream.try_clone()?);
    let lines: Vec<String> = (&mut request)
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .collect();
    let target = lines
        .first()
        .and_then(|line| line.split(' ').nth(1))
        .unwrap_or_default();
    // A proxy is given the whole address.
    let path = target
        .trim_start_matches("http://")
        .split_once('/')
        .unwrap_or_default()
        .1;
    let path = path.split('?').next().unwrap_or_default();
    let file = folder.join(if path.ends_with('/') {
        format!("{path}index.html")
    } else {
        path.into()
    });
    let (is_allowed, mishap) = {
        let mut state = state.lock().unwrap();
        state.requests.push(lines.join("\n"));
        let is_given = |wanted: &String| {
            lines
                .iter()
                .any(|line| line.ends_with(&format!("uthorization: {wanted}")))
        };
        (
            state.authorization.as_ref().is_none_or(is_given),
            state.mishap,
        )
    };
    if is_allowed && target.ends_with("git-upload-pack") {
        return upload_pack(&file, &lines, request, stream);
    }
    // A test may put the status and headers of the answer beside a file: for every time, or for the next.
    let beside = |ending: &str| PathBuf::from(format!("{}.{ending}", file.display()));
    if let Ok(head) =
        fs::read_to_string(beside("once")).or_else(|_| fs::read_to_string(beside("always")))
    {
        let _ = fs::remove_file(beside("once"));
        return write!(
            stream,
            "HTTP/1.1 {head}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
        );
    }
    let (status, mut body) = match fs::read(&file) {
        _ if !is_allowed => ("401 Unauthorized", Vec::new()),
        Ok(body) => ("200 OK", body),
        Err(_) => ("404 Not Found", Vec::new()),
    };
    let headers =
        "Connection: close\r\nContent-Type: text/html\r\nWWW-Authenticate: Basic realm=\"mirror\"";
    write!(
        stream,
        "HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )?;
    if target.is_empty() || lines[0].starts_with("HEAD") {
        return Ok(());
    }
    let middle = body.len() / 2;
    match mishap {
        _ if middle == 0
            || ![".crate", ".tar.bz2"]
                .iter()
                .any(|ending| path.ends_with(ending)) =>
        {
            stream.write_all(&body)
        }
        Mishap::None => stream.write_all(&body),
        Mishap::Cut => stream.write_all(&body[..middle]),
        Mishap::Stall => {
            stream.write_all(&body[..middle])?;
            state.lock().unwrap().has_stalled = true;
            stream.read(&mut [0]).map(drop)
        }
        Mishap::Garble => {
            body[middle] ^= 1;
            stream.write_all(&body)
        }
    }
}

/// Both steps of a fetch in git's smart protocol: `REPOSITORY/info/refs`, and then `REPOSITORY/git-upload-pack`.
fn upload_pack(
    file: &Path,
    head: &[String],
    mut request: impl BufRead,
    mut stream: TcpStream,
) -> std::io::Result<()> {
    let is_first = file.ends_with("info/refs");
    let length = head.iter().find_map(|line| {
        line.to_lowercase()
            .strip_prefix("content-length: ")?
            .parse()
            .ok()
    });
    let mut wants = Vec::new();
    (&mut request)
        .take(length.unwrap_or(0))
        .read_to_end(&mut wants)?;
    while !is_first && length.is_none() {
        let line = (&mut request)
            .lines()
            .map_while(Result::ok)
            .find(|line| !line.is_empty())
            .unwrap_or_default();
        if (&mut request)
            .take(u64::from_str_radix(&line, 16).unwrap_or(0))
            .read_to_end(&mut wants)?
            == 0
        {
            break;
        }
    }
    let mut git = Place::with_empty_home().process("git");
    git.current_dir("/")
        .args(["upload-pack", "--stateless-rpc"])
        .args(is_first.then_some("--advertise-refs"));
    git.arg(file.ancestors().nth(if is_first { 2 } else { 1 }).unwrap());
    let mut git = git.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    git.stdin.take().unwrap().write_all(&wants)?;
    let (kind, start) = if is_first {
        ("advertisement", "001e# service=git-upload-pack\n0000")
    } else {
        ("result", "")
    };
    let body = [start.as_bytes(), &git.wait_with_output()?.stdout].concat();
    let headers =
        format!("Connection: close\r\nContent-Type: application/x-git-upload-pack-{kind}");
    write!(
        stream,
        "HTTP/1.1 200 OK\r\n{headers}\r\nContent-Length: {}\r\n\r\n",
        body.len()
    )?;
    stream.write_all(&body)
}
