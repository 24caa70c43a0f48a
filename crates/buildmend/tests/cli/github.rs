//! `explain` of an address, through the real `gh`, which talks to a stand-in for GitHub over a socket.

use serde_json::{Value, json};

use crate::background::Running;
use crate::support::{Place, wait_until};

const STAND_IN: &str = r#"import http.server, json, socketserver
answers = json.load(open("answers.json"))
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        answer = answers.get(self.path.split("?")[0].removeprefix("/repos/us/it/"))
        self.send_response(404 if answer is None else 200)
        self.send_header("Content-Type", "text/plain" if isinstance(answer, str) else "application/json")
        self.end_headers()
        self.wfile.write((answer if isinstance(answer, str) else json.dumps(answer or {"message": "Not Found"})).encode())
    def log_message(self, *words): pass
socketserver.UnixStreamServer("github", Handler).serve_forever()"#;

/// A place whose `gh` gets these answers, by their paths.
fn github(answers: &Value) -> (Place, Running) {
    let place = Place::new();
    let bin = place.tools(&["gh", "python"]);
    place.write(&[
        ("answers.json", &answers.to_string()),
        ("gh/config.yml", "version: '1'\nhttp_unix_socket: github\n"),
    ]);
    let server = Running::start(place.process(bin.join("python")).args(["-c", STAND_IN]));
    wait_until(|| place.path("github").exists());
    let place = place
        .with_programs_of(&bin)
        .with("GH_CONFIG_DIR", "gh")
        .with("GH_TOKEN", "none");
    (
        place
            .with("GH_NO_UPDATE_NOTIFIER", "1")
            .with("GH_TELEMETRY", "false")
            .with("DO_NOT_TRACK", "1"),
        server,
    )
}

fn job(id: u32, name: &str, conclusion: &str) -> Value {
    json!({ "id": id, "name": name, "conclusion": conclusion })
}

#[test]
fn a_run_a_job_and_a_pull_request_are_explained_against_the_last_good_run() {
    let run = json!({ "id": 7, "workflow_id": 1, "head_branch": "topic", "conclusion": "failure" });
    let always = "probe.c:1:10: fatal error: optional.h: No such file or directory\n";
    let answers = json!({
        "pulls/3": { "head": { "sha": "abc" } },
        "actions/runs": { "workflow_runs": [run] },
        "actions/runs/7": run,
        "actions/runs/7/jobs": { "jobs": [job(70, "lint", "success"), job(71, "linux", "failure"), job(72, "mac", "cancelled")] },
        "actions/jobs/71": job(71, "linux", "failure"),
        "actions/jobs/71/logs": format!("\x1b[31ma.c:9:1: error: expected a type\x1b[m\n{always}"),
        "actions/workflows/1/runs": { "workflow_runs": [{ "id": 5, "head_branch": "main" }] },
        "actions/runs/5/jobs": { "jobs": [job(51, "linux", "success")] },
        "actions/jobs/51/logs": format!("{always}Job succeeded\n"),
    });
    let (place, _server) = github(&answers);
    let explain = |path: &str| {
        place.run(&[
            "--json",
            "explain",
            &format!("https://github.com/us/it/{path}"),
        ])
    };
    for path in [
        "actions/runs/7",
        "actions/runs/7/job/71#step:2:1",
        "pull/3/checks",
    ] {
        let explanation: Value = explain(path).passed();
        assert_eq!(
            (&explanation["log"], &explanation["causes"][0]["line"]),
            (&"linux".into(), &1.into()),
            "{path}"
        );
        assert_eq!(
            explanation["dismissed"][0]["reason"],
            "a good run printed it too"
        );
    }
    explain("actions/runs/8").refused(2, "404");
    explain("issues/3").refused(2, "not the address of a run");
}

#[test]
fn each_events_latest_run_counts_and_one_that_never_started_is_no_pass() {
    let run = |id: u32, event: &str, end: &str| json!({ "id": id, "workflow_id": 1, "event": event, "conclusion": end });
    let runs = [
        run(6, "push", "failure"),
        run(7, "pull_request", "failure"),
        run(8, "push", "success"),
    ];
    let (place, _server) = github(&json!({
        "pulls/3": { "head": { "sha": "abc" } },
        "actions/runs": { "workflow_runs": runs },
        "actions/runs/7/jobs": { "jobs": [job(71, "merged", "failure")] },
        "actions/jobs/71/logs": "a.c:9:1: error: expected a type\n",
        "actions/runs/9": run(9, "push", "startup_failure"),
        "actions/runs/9/jobs": { "jobs": [] },
    }));
    let explain = |path: &str| {
        place.run(&[
            "--json",
            "explain",
            &format!("https://github.com/us/it/{path}"),
        ])
    };
    assert_eq!(explain("pull/3").passed()["log"], "merged");
    explain("actions/runs/9").refused(2, "failed outside its jobs");
}

#[test]
fn a_job_with_no_log_does_not_hide_the_others() {
    let (place, _server) = github(&json!({
        "actions/runs/7": { "id": 7, "conclusion": "cancelled" },
        "actions/runs/7/jobs": { "jobs": [job(70, "queued", "cancelled"), job(71, "slow", "cancelled")] },
        "actions/runs/8": { "id": 8, "conclusion": "failure" },
        "actions/runs/8/jobs": { "jobs": [job(70, "lost", "failure"), job(71, "slow", "failure")] },
        "actions/jobs/71/logs": "a.c:9:1: error: expected a type\n",
    }));
    let explain = |run: u32| {
        place.run(&[
            "explain",
            &format!("https://github.com/us/it/actions/runs/{run}"),
        ])
    };
    let cancelled = explain(7).exits(0);
    assert!(
        cancelled.stdout.contains("expected a type")
            && cancelled.stderr.contains("`queued` was cancelled")
    );
    let failed = explain(8).exits(2);
    assert!(
        failed.stdout.contains("expected a type") && failed.stderr.contains("actions/jobs/70/logs")
    );
}
