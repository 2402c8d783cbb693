//! However the program is ended, it leaves no renderer, no temporary file and no half-written app.

use std::fs;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use crate::harness::{Repo, container, deployment, vpa, write_script};
use crate::support::gitea::wait_for;

fn oversized() -> (Repo, String) {
    let repo = Repo::with_overlays(&[deployment("web", &[container("app", "1/1Gi", "")])]);
    let snapshot = repo.snapshot(&[vpa("prod", "web", &[("app", "250m/512Mi")])]);
    (repo, snapshot)
}

fn send(signal: &str, child: &Child) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{signal} {}", child.id())]).status().unwrap().success());
}

fn is_empty(directory: &Path) -> bool {
    fs::read_dir(directory).unwrap().next().is_none()
}

/// Starts `apply` with a kustomize that hangs in a program of its own, and ends it there with `signal`.
fn interrupt_a_render(signal: &str) -> (Repo, Option<i32>) {
    let (repo, snapshot) = oversized();
    let (lock, started, temporary) = (repo.beside("lock"), repo.beside("started"), repo.beside("tmp"));
    fs::create_dir(&temporary).unwrap();
    let hang = format!("flock '{}' sh -c \"touch '{}'; exec sleep 200\" &\nwait", lock.display(), started.display());
    write_script(&repo.beside("bin/kustomize"), &hang);
    let path = format!("{}:{}", repo.beside("bin").display(), std::env::var("PATH").unwrap());
    let mut command = repo.command(&["apply", "--snapshot", &snapshot]);
    let mut child = command.env("PATH", path).env("TMPDIR", &temporary).stdout(Stdio::null()).spawn().unwrap();

    wait_for("the renderer", || started.exists());
    assert!(!is_empty(&temporary));
    send(signal, &child);
    let status = child.wait().unwrap().code();
    wait_for("the renderer's end", || fs::File::open(&lock).unwrap().try_lock().is_ok());
    assert!(repo.is_clean());
    (repo, status)
}

#[test]
fn sigterm_and_ctrl_c_end_the_renderers_and_clean_up() {
    for (signal, expected) in [("TERM", 143), ("INT", 130)] {
        let (repo, status) = interrupt_a_render(signal);
        assert_eq!(status, Some(expected));
        assert!(is_empty(&repo.beside("tmp")));
    }
}

#[test]
fn no_renderer_outlives_sigkill() {
    let (repo, status) = interrupt_a_render("KILL");
    assert_eq!(status, None);
    wait_for("the scratch directory's removal", || is_empty(&repo.beside("tmp")));
}

#[test]
fn a_signal_among_the_writes_leaves_each_app_whole() {
    let (repo, _) = oversized();
    let names = Vec::from_iter((0..40).map(|index| format!("team-{index:02}")));
    for name in &names {
        repo.write(&format!("{name}/kustomization.yaml"), &format!("namespace: {name}\nresources:\n- ../base\n"));
    }
    repo.commit("Add teams");
    let snapshot = repo.snapshot(&Vec::from_iter(names.iter().map(|name| vpa(name, "web", &[("app", "2/3Gi")]))));
    let mut command = repo.command(&["apply", "--snapshot", &snapshot]);
    let mut child = command.env("PATH", "").stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    while !repo.path().join("team-00/rightsized.yaml").exists() {
        assert_eq!(child.try_wait().unwrap().filter(|status| !status.success()), None);
        std::thread::yield_now();
    }
    if child.try_wait().unwrap().is_none() {
        send("TERM", &child);
    }
    child.wait().unwrap();

    for name in &names {
        let is_listed = repo.read(&format!("{name}/kustomization.yaml")).contains("rightsized.yaml");
        assert_eq!(fs::read_dir(repo.path().join(name)).unwrap().count(), 1 + usize::from(is_listed), "{name}");
    }
}

#[test]
fn apply_repairs_what_a_killed_run_left() {
    let (repo, snapshot) = oversized();
    for name in ["prod", "staging"] {
        let file = format!("overlays/{name}/kustomization.yaml");
        repo.write(&file, &(repo.read(&file) + "transformers:\n- rightsized.yaml\n"));
    }
    repo.write("overlays/prod/.rightsizer-a1B2c3.staged", "half").write(".rightsizer-notes", "a person's");

    repo.run(&["apply", "--snapshot", &snapshot]).exits(0).says(&["repaired overlays/staging/kustomization.yaml"]);
    let changed = "M overlays/prod/kustomization.yaml\n?? .rightsizer-notes\n?? overlays/prod/rightsized.yaml";
    assert_eq!(repo.git(&["status", "--porcelain"]).trim_start(), changed);
    assert!(repo.read("overlays/prod/rightsized.yaml").contains("250m"));
}
