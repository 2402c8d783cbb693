//! A server that fails, is slow or is wrong, and where the token goes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use tiny_http::{Header, Response, Server};

use super::{EU, changes, light_vpa, prometheus, repo};
use crate::harness::{Repo, Run};

const TOKEN: &str = "made-up-token";

/// From the number of the call and Prometheus's answer to the status and the body that are sent.
type Fault = fn(usize, String) -> (u16, String);

/// Stands before Prometheus, and records the path and the headers of each call.
struct Proxy {
    server: Arc<Server>,
    calls: Arc<Mutex<Vec<String>>>,
}

impl Proxy {
    fn start(fault: Fault) -> Self {
        let proxy = Self { server: Arc::new(Server::http("127.0.0.1:0").unwrap()), calls: Arc::default() };
        let (upstream, server, calls) = (prometheus(), proxy.server.clone(), proxy.calls.clone());
        std::thread::spawn(move || {
            for (number, mut request) in server.incoming_requests().enumerate() {
                let headers = Vec::from_iter(request.headers().iter().map(ToString::to_string));
                calls.lock().unwrap().push(format!("{} {}", request.url(), headers.join("; ")).to_lowercase());
                let form = std::io::read_to_string(request.as_reader()).unwrap();
                let (status, body) = fault(number, upstream.call("POST", request.url(), &form).unwrap().1);
                let mut response = Response::from_string(body).with_status_code(status);
                for header in ["Location: /elsewhere", "Retry-After: 0", "Connection: close"] {
                    response.add_header(header.parse::<Header>().unwrap());
                }
                // A client that has timed out is gone.
                request.respond(response).ok();
            }
        });
        proxy
    }

    fn run(&self, repo: &Repo, args: &[&str]) -> Run {
        let (url, snapshot) = (format!("http://{}", self.server.server_addr()), repo.snapshot(&[light_vpa()]));
        std::fs::write(repo.beside("token"), format!("{TOKEN}\r\n")).unwrap();
        let mut command = repo.command(args);
        command.args(["-vv", "-o", "json", "--prometheus", &url, "--snapshot", &snapshot]).args(EU);
        let run = Run::of(command.env("RIGHTSIZER_PROMETHEUS_TOKEN_FILE", repo.beside("token")));
        assert!(!run.stdout.contains(TOKEN) && !run.stderr.contains(TOKEN), "{run:?}");
        run
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.server.unblock();
    }
}

fn with(field: &str, answer: &str) -> (u16, String) {
    (200, format!("{{{field},{}", &answer[1..]))
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn every_fault_is_named_and_holds_every_fall() {
    let faults: [(Fault, &str); 11] = [
        (|_, _| (503, "down".into()), "503 Service Unavailable"),
        (|_, _| (429, String::new()), "run less often"),
        (|_, _| (401, TOKEN.into()), "set RIGHTSIZER_PROMETHEUS_TOKEN"),
        (|_, _| (307, String::new()), "no redirect is followed"),
        (|_, _| (200, "<html>Sign in</html>".into()), "not that of the query API"),
        (|_, _| (422, format!(r#"{{"status":"error","error":"too many samples for {TOKEN}"}}"#)), "too many samples"),
        (|_, answer| (200, answer[..answer.len() - 2].into()), "cut short"),
        (|_, answer| (200, answer.replace("\"419430400\"", "\"-1\"")), "gives -1 as a use"),
        (|call, answer| if call == 20 { (500, String::new()) } else { (200, answer) }, "500"),
        (|call, answer| if call == 20 { with(r#""warnings":["store"]"#, &answer) } else { (200, answer) }, "warns"),
        (|_, answer| with(r#""isPartial":true"#, &answer), "as partial"),
    ];
    let repo = repo(&["web"]);
    for (fault, words) in faults {
        let proxy = Proxy::start(fault);
        let run = proxy.run(&repo, &["plan"]).exits(1).says(&[words]);
        assert!(changes(&run).is_empty() && run.codes().contains(&"unreadable".into()), "{words}: {run:?}");
        assert!(proxy.calls.lock().unwrap().iter().all(|call| call.starts_with("/api/v1/query")));
    }
    let slow = Proxy::start(|_, answer| {
        std::thread::sleep(Duration::from_secs(1));
        (200, answer)
    });
    let run = slow.run(&repo, &["plan", "--prometheus-timeout", "200ms"]).exits(1).says(&["takes too long"]);
    assert!(changes(&run).is_empty());
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn a_server_that_lacks_the_series_is_a_fault_and_an_empty_namespace_is_none() {
    let (url, repo) = (prometheus().url(), repo(&["web"]));
    let snapshot = repo.snapshot(&[light_vpa()]);
    let plan = |more: &[&str]| {
        repo.run(&[&["plan", "-o", "json", "--prometheus", &url, "--snapshot", &snapshot], more].concat())
    };
    for (selector, words) in [("cluster='ue'", "check the selector"), ("cluster='bare'", "kube-state-metrics")] {
        assert!(changes(&plan(&["--prometheus-selector", selector, "-n", "prod"]).exits(1).says(&[words])).is_empty());
    }
    plan(&["-n", "empty"]).exits(0);
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn a_rate_limit_is_waited_out_and_an_outage_closes_nothing() {
    let repo = repo(&["web"]);
    let branches = || repo.git(&["for-each-ref", "refs/heads/rightsizer"]);
    let run = ["run", "--forge", "none", "--prometheus-header", "X-Scope-OrgID: shop"];
    let limited = Proxy::start(|call, answer| (if call == 3 { 429 } else { 200 }, answer));
    // The windows take the place of the soak, so the first run cuts.
    assert_eq!(changes(&limited.run(&repo, &run).exits(0)), ["web 220m", "web 628Mi"]);
    let calls = limited.calls.lock().unwrap().clone();
    assert!(calls.iter().all(|it| it.contains(&format!("bearer {TOKEN}")) && it.contains("x-scope-orgid: shop")));

    let pushed = branches();
    assert!(!pushed.is_empty());
    Proxy::start(|_, _| (503, String::new())).run(&repo, &run).exits(1);
    assert_eq!(branches(), pushed);
    let (url, no_vpa) = (prometheus().url(), repo.snapshot(&[]));
    let flags = ["--prometheus", &url, "--prometheus-selector", "cluster='ue'", "--snapshot", &no_vpa];
    repo.run(&[&run[..], &flags].concat()).exits(1).says(&["check the selector"]);
    assert_eq!(branches(), pushed);
}
