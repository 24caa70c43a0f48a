//! Headless Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use fantoccini::actions::{InputSource, KeyAction, KeyActions};
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use crate::support::{downloads, run};

struct Programs {
    browser: PathBuf,
    driver: PathBuf,
    variables: Vec<(&'static str, PathBuf)>,
}

/// Those on `PATH`; else Debian's, unpacked among the downloads. Nothing is installed.
static PROGRAMS: LazyLock<Programs> = LazyLock::new(|| {
    let found =
        run(Command::new("sh").args(["-c", "command -v chromium; command -v chromedriver"])).stdout;
    if let [browser, driver] = found.lines().collect::<Vec<_>>()[..] {
        return Programs {
            browser: browser.into(),
            driver: driver.into(),
            variables: Vec::new(),
        };
    }
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fetch-chromium.sh");
    let usr = PathBuf::from(
        run(Command::new(script).arg(downloads().join("chromium")))
            .exits(0)
            .stdout
            .trim(),
    );
    let lib = format!("lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [
        usr.join(&lib),
        usr.join(&lib).join("pulseaudio"),
        usr.with_file_name(&lib),
    ];
    let libraries = std::env::join_paths(folders).unwrap();
    Programs {
        browser: usr.join("lib/chromium/chromium-headless-shell"),
        driver: usr.join("bin/chromedriver"),
        variables: vec![
            ("LD_LIBRARY_PATH", libraries.into()),
            ("FONTCONFIG_FILE", usr.join("fonts.conf")),
        ],
    }
});

pub(crate) struct Browser {
    runtime: Runtime,
    client: Client,
    driver: Child,
}

/// ChromeDriver exits if the port that it chose for one of IPv4 and IPv6 is taken for the other.
fn start_the_driver() -> (Child, u16) {
    let mut said = Vec::new();
    for _ in 0..3 {
        let mut command = Command::new(&PROGRAMS.driver);
        command
            .arg("--port=0")
            .envs(PROGRAMS.variables.clone())
            .stdout(Stdio::piped());
        let mut driver = command.spawn().unwrap();
        let lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines();
        let port = lines.map(Result::unwrap).find_map(|line| {
            said.push(line.clone());
            let (_, port) = line.split_once("successfully on port ")?;
            port.trim_end_matches('.').parse().ok()
        });
        if let Some(port) = port {
            return (driver, port);
        }
        driver.wait().unwrap();
    }
    panic!("ChromeDriver did not start: {said:#?}");
}

impl Browser {
    pub(crate) fn at(address: &str) -> Self {
        let (driver, port) = start_the_driver();
        let quiet = [
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--disable-quic",
        ];
        let mut arguments = [
            &quiet[..],
            &[
                "--headless",
                "--disable-gpu",
                "--no-proxy-server",
                "--window-size=1280,800",
            ],
        ]
        .concat();
        arguments.extend(
            (run(Command::new("id").arg("-u")).stdout.trim() == "0").then_some("--no-sandbox"),
        );
        let options = json!({ "binary": PROGRAMS.browser, "args": arguments });
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap();
        let client = runtime.block_on(async {
            let mut builder = ClientBuilder::new(HttpConnector::new());
            builder.capabilities(
                [("goog:chromeOptions".into(), options)]
                    .into_iter()
                    .collect(),
            );
            builder
                .connect(&format!("http://127.0.0.1:{port}"))
                .await
                .unwrap()
        });
        let browser = Self {
            runtime,
            client,
            driver,
        };
        browser.go(address);
        browser
    }

    pub(crate) fn go(&self, address: &str) {
        self.runtime.block_on(self.client.goto(address)).unwrap();
    }

    #[track_caller]
    pub(crate) fn click(&self, selector: &str) {
        // Where WebDriver would scroll it to, a sticky bar may cover it.
        self.wait_for(&format!(
            "document.querySelector({selector:?}).scrollIntoView({{ block: 'center' }}) ?? true"
        ));
        self.runtime
            .block_on(async {
                self.client
                    .find(Locator::Css(selector))
                    .await?
                    .click()
                    .await
            })
            .unwrap();
    }

    pub(crate) fn choose_file(&self, path: &Path) {
        let send = async {
            self.client
                .find(Locator::Css("[type=file]"))
                .await?
                .send_keys(&path.to_string_lossy())
                .await
        };
        self.runtime.block_on(send).unwrap();
    }

    pub(crate) fn resize(&self, width: u32) {
        self.runtime
            .block_on(self.client.set_window_size(width, 800))
            .unwrap();
    }

    /// Presses each key in turn, wherever the focus is.
    pub(crate) fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|value| [KeyAction::Down { value }, KeyAction::Up { value }]);
        let actions = strokes.fold(KeyActions::new("keyboard".into()), InputSource::then);
        self.runtime
            .block_on(self.client.perform_actions(actions))
            .unwrap();
    }

    #[track_caller]
    pub(crate) fn eval(&self, expression: &str) -> Value {
        self.try_eval(expression).unwrap()
    }

    /// Waits until what `selector` first matches holds `words`.
    #[track_caller]
    pub(crate) fn sees(&self, selector: &str, words: &str) {
        self.wait_for(&format!(
            "document.querySelector({selector:?}).textContent.includes({words:?})"
        ));
    }

    #[track_caller]
    pub(crate) fn wait_for(&self, condition: &str) {
        let start = Instant::now();
        while !self
            .try_eval(&format!("Boolean({condition})"))
            .is_ok_and(|holds| holds == true)
        {
            let page =
                || self.eval("location.href + '\\n' + document.body.innerText.slice(0, 3000)");
            assert!(
                start.elapsed() < Duration::from_secs(90),
                "never: {condition}\n{}",
                page().as_str().unwrap()
            );
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn try_eval(&self, expression: &str) -> Result<Value, String> {
        self.runtime
            .block_on(
                self.client
                    .execute(&format!("return {expression}"), Vec::new()),
            )
            .map_err(|error| error.to_string())
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = self.runtime.block_on(self.client.clone().close());
        let _ = self.driver.kill();
        let _ = self.driver.wait();
    }
}
