//! An API server that fails in mid-list, played by a loopback script, and kubeconfigs that are wrong.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cluster::{saved, snapshot};
use crate::harness::{Repo, Run, container, deployment, rightsizer, vpa};
use crate::support::apiserver::write_kubeconfig;

const VPAS: &str = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers";

#[derive(Clone, Copy)]
enum Fault {
    Status(u16),
    /// Closes the connection in the middle of the body.
    Vanish,
    /// Sends half of the body, and waits for the client to give up.
    Stall,
    Html,
}

/// Serves three pages of one VPA each, and no other objects.
struct Stage {
    cluster: Value,
    directory: TempDir,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Stage {
    /// The first `times` requests whose URL holds `part` meet the fault.
    fn new(part: &'static str, fault: Fault, times: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let cluster = json!({"server": format!("http://{}", listener.local_addr().unwrap())});
        let requests = Arc::new(Mutex::new(Vec::<String>::new()));
        let seen = requests.clone();
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let Some(url) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
                let earlier = seen.lock().unwrap().iter().filter(|other| other.contains(part)).count();
                seen.lock().unwrap().push(url.to_owned());
                answer(stream, url, (url.contains(part) && earlier < times).then_some(fault));
            }
        });
        let stage = Self { cluster, directory: TempDir::new().unwrap(), requests };
        write_kubeconfig(&stage.kubeconfig(), &[("test", stage.cluster.clone(), json!({}))]);
        stage
    }

    fn healthy() -> Self {
        Self::new("", Fault::Vanish, 0)
    }

    fn kubeconfig(&self) -> PathBuf {
        self.directory.path().join("kubeconfig")
    }

    fn requests_for(&self, part: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|url| url.contains(part)).count()
    }
}

fn answer(mut stream: TcpStream, url: &str, fault: Option<Fault>) {
    let (status, body) = match fault {
        Some(Fault::Status(status)) => (status, json!({"kind": "Status", "message": "as scripted"}).to_string()),
        Some(Fault::Html) => (200, "<html>Sign in</html>".to_owned()),
        _ => (200, page(url).to_string()),
    };
    let length = body.len() * if matches!(fault, Some(Fault::Vanish | Fault::Stall)) { 2 } else { 1 };
    let _ = write!(
        stream,
        "HTTP/1.1 {status} -\r\nContent-Length: {length}\r\nRetry-After: 0\r\nConnection: close\r\n\r\n{body}"
    );
    if let Some(Fault::Stall) = fault {
        let _ = std::io::copy(&mut stream, &mut std::io::sink());
    }
}

fn page(url: &str) -> Value {
    let group = "autoscaling.k8s.io";
    let vpas =
        |name, next| json!({"metadata": {"continue": next}, "items": [vpa("prod", name, &[("app", "2/512Mi")])]});
    match url.split_once('?') {
        None if url == "/apis" => {
            json!({"groups": [{"name": group, "versions": [{"groupVersion": format!("{group}/v1")}]}]})
        }
        None => json!({"resources": [{"name": "verticalpodautoscalers"}]}),
        Some((VPAS, query)) if query.ends_with("continue=second%2B") => vpas("b", "third"),
        Some((VPAS, query)) if query.ends_with("continue=third") => vpas("c", ""),
        Some((VPAS, _)) => vpas("a", "second+"),
        Some(_) => json!({"items": []}),
    }
}

#[test]
fn requests_grow_with_pages_and_not_with_objects() {
    let stage = Stage::healthy();
    assert_eq!(saved(&snapshot(&stage.kubeconfig(), &[]).exits(0), "VerticalPodAutoscaler").len(), 3);
    // Two for discovery, three pages, and one for each of the nine built-in kinds.
    assert_eq!(stage.requests_for("/"), 16);
}

#[test]
fn the_debug_log_names_each_request() {
    let stage = Stage::healthy();
    let run = snapshot(&stage.kubeconfig(), &["-vv"]).exits(0);
    assert_eq!(run.stderr.matches("debug: GET 127.0.0.1:").count(), stage.requests_for("/"), "{}", run.stderr);
}

#[test]
fn a_passing_fault_in_mid_list_loses_and_repeats_nothing() {
    for (fault, pages) in
        [(Fault::Status(410), 6), (Fault::Status(429), 4), (Fault::Status(503), 4), (Fault::Vanish, 4)]
    {
        let stage = Stage::new("third", fault, 1);
        let run = snapshot(&stage.kubeconfig(), &[]).exits(0);
        assert_eq!(saved(&run, "VerticalPodAutoscaler"), ["prod/a", "prod/b", "prod/c"]);
        assert_eq!(stage.requests_for(VPAS), pages);
    }
}

#[test]
fn a_lasting_fault_in_mid_list_fails_and_the_next_run_heals() {
    let faults = [
        (Fault::Vanish, 3, "check the address"),
        (Fault::Stall, 1, "did not answer in 3s"),
        (Fault::Status(410), 3, "continue token expired"),
        (Fault::Status(500), 3, "500 Internal Server Error (as scripted)"),
        (Fault::Status(401), 1, "refused the credentials"),
        (Fault::Html, 1, "not that of a Kubernetes API server"),
    ];
    for (fault, times, cause) in faults {
        let stage = Stage::new("third", fault, times);
        let file = stage.directory.path().join("cluster.yaml");
        std::fs::write(&file, "yesterday's").unwrap();
        let save = |timeout: &str| {
            let mut command = rightsizer(&["snapshot", file.to_str().unwrap()]);
            Run::of(command.env("KUBECONFIG", stage.kubeconfig()).env("RIGHTSIZER_CLUSTER_TIMEOUT", timeout))
        };
        save(if let Fault::Stall = fault { "3s" } else { "" }).exits(1).says(&["127.0.0.1", cause]);
        assert_eq!(std::fs::read_to_string(&file).unwrap(), "yesterday's");
        save("").exits(0).says(&["3 of them VPAs"]);
    }
}

#[test]
fn a_run_that_meets_a_fault_changes_no_branch_and_the_next_heals() {
    let repo = Repo::with_overlays(&[deployment("a", &[container("app", "1/512Mi", "")])]);
    let run = |stage: Stage, flags: &[&str], status| {
        let mut command = repo.command(&["run", "--forge", "none"]);
        Run::of(command.args(flags).env("KUBECONFIG", stage.kubeconfig())).exits(status);
        repo.git(&["for-each-ref", "refs/heads/rightsizer"])
    };
    let meet_faults = || {
        [
            run(Stage::new("third", Fault::Vanish, usize::MAX), &[], 1),
            run(Stage::new("third", Fault::Status(410), usize::MAX), &[], 1),
            run(Stage::new("/namespaces/prod/", Fault::Status(403), usize::MAX), &["--namespace=prod,staging"], 1),
        ]
    };
    assert_eq!(meet_faults(), [""; 3]);
    let pushed = run(Stage::healthy(), &[], 0);
    assert!(pushed.contains("rightsizer/prod/"), "{pushed}");
    assert_eq!(meet_faults(), [pushed.as_str(); 3]);
}

#[test]
fn a_kind_that_fails_is_a_gap_and_not_an_empty_list() {
    for (status, exit) in [(403, 0), (500, 1)] {
        let stage = Stage::new("/pods", Fault::Status(status), usize::MAX);
        let gaps =
            snapshot(&stage.kubeconfig(), &[]).exits(exit).says(&["`pods`"]).json()["rightsizer"]["unreadable"].take();
        assert_eq!((&gaps[0]["topic"], &gaps[0]["forbidden"]), (&json!("pods"), &json!(status == 403)));
    }
}

#[test]
fn a_cluster_that_is_down_stops_no_other_and_allows_no_fall() {
    let (up, down) = (Stage::healthy(), Stage::new("/", Fault::Vanish, usize::MAX));
    write_kubeconfig(&up.kubeconfig(), &[("us", down.cluster, json!({})), ("eu", up.cluster.clone(), json!({}))]);
    let repo = Repo::with_overlays(&[deployment("a", &[container("app", "1/1Gi", "")])]);
    repo.write(".rightsizer.yaml", "environments:\n  prod: {clusters: [eu, us], apps: [{path: overlays/prod}]}\n");

    let run = Run::of(repo.command(&["plan", "-o", "json"]).env("KUBECONFIG", up.kubeconfig()))
        .exits(1)
        .says(&["context `us`"]);
    let changes = run.json()["changes"].take();
    assert_eq!(changes.as_array().unwrap().iter().map(|change| &change["field"]).collect::<Vec<_>>(), ["requests.cpu"]);
}

#[test]
fn kubeconfigs_are_merged_and_may_be_saved_on_windows() {
    let stage = Stage::healthy();
    let text = std::fs::read_to_string(stage.kubeconfig()).unwrap();
    std::fs::write(stage.kubeconfig(), format!("\u{feff}# Größe\n{text}").replace('\n', "\r\n")).unwrap();
    let paths = std::env::join_paths([stage.directory.path().join("gone"), stage.kubeconfig()]).unwrap();
    assert_eq!(saved(&snapshot(paths.as_ref(), &[]).exits(0), "VerticalPodAutoscaler").len(), 3);
}

#[test]
fn a_wrong_kubeconfig_is_bad_usage_and_is_not_quoted() {
    let stage = Stage::healthy();
    snapshot(&stage.kubeconfig(), &["--context", "tset"]).exits(2).says(&["no context `tset`", "test"]);
    snapshot(&stage.directory.path().join("gone"), &[]).exits(2).says(&["no kubeconfig", "--snapshot"]);

    std::fs::write(stage.kubeconfig(), "users:\n- name: me\n  user: {token: hunter2, exec: [}\n").unwrap();
    let run = snapshot(&stage.kubeconfig(), &[]).exits(2).says(&["kubeconfig: line 3"]);
    assert!(!run.stderr.contains("hunter2"));
}

#[test]
fn a_credential_plugin_that_hangs_meets_the_deadline() {
    let stage = Stage::healthy();
    // It waits for as long as the program lives.
    let script = "exec 2>&-; while kill -0 $PPID; do sleep 1; done";
    let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script]});
    write_kubeconfig(&stage.kubeconfig(), &[("test", stage.cluster.clone(), json!({"exec": exec}))]);
    let mut command = rightsizer(&["snapshot"]);
    command.env("KUBECONFIG", stage.kubeconfig()).env("RIGHTSIZER_CLUSTER_TIMEOUT", "1s");
    Run::of(&mut command).exits(1).says(&["plugin `sh`", "no answer in 1s"]);
}
