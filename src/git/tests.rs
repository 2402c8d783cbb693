use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use git2::Oid;
use jiff::Timestamp;
use tempfile::TempDir;

use super::*;
use crate::model::{BadInput, RepoPath, ref_part};
use crate::support::keys;

const BRANCH: &str = "refs/heads/rightsizer/prod/web";

fn git(directory: &Path, arguments: &[&str]) -> String {
    let mut command = Command::new("git");
    command.current_dir(directory).env("GIT_CONFIG_GLOBAL", "/dev/null").env("GIT_CONFIG_NOSYSTEM", "1");
    let output =
        command.args(["-c", "user.name=A", "-c", "user.email=a@example.com"]).args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

fn checkout() -> TempDir {
    let directory = TempDir::new().unwrap();
    git(directory.path(), &["init", "-qb", "main"]);
    std::fs::write(directory.path().join("a.yaml"), "a: 1\n").unwrap();
    std::fs::write(directory.path().join("gone.yaml"), "b: 1\n").unwrap();
    git(directory.path(), &["add", "."]);
    git(directory.path(), &["update-index", "--chmod=+x", "a.yaml"]);
    git(directory.path(), &["config", "core.fileMode", "false"]);
    git(directory.path(), &["commit", "-qm", "Start"]);
    directory
}

fn mirror(directory: &Path) -> (Mirror, Base) {
    let mirror = Mirror::new(Remote::locate(directory.to_str().unwrap()).unwrap()).unwrap();
    let base = mirror.fetch_base(&mirror.base_branch(None).unwrap()).unwrap();
    (mirror, base)
}

fn commit(mirror: &Mirror, base: &Base, text: &str) -> Oid {
    let files = [("a.yaml", Some(text)), ("new/b c.yaml", Some(text)), ("gone.yaml", None), ("never.yaml", None)];
    let files = BTreeMap::from(files.map(|(path, text)| (RepoPath::new(path).unwrap(), text.map(str::to_owned))));
    let tree = mirror.tree_with(Some(base.head), &files).unwrap();
    mirror.commit(tree, Some(base.head), "Resize", "a note", &Author::default(), Timestamp::UNIX_EPOCH).unwrap()
}

#[test]
fn a_repository_with_no_remote_gets_the_branch_and_keeps_its_working_tree() {
    let user = checkout();
    let (mirror, base) = mirror(user.path());
    let id = commit(&mirror, &base, "a: 2\n");
    assert_eq!(mirror.push(BRANCH, None, Some(id)).unwrap(), Pushed::Done);
    assert!(mirror.patch(base.head, id).unwrap().contains("-a: 1\n+a: 2\n"));
    drop(mirror);
    git(user.path(), &["fsck", "--strict"]);
    assert_eq!(git(user.path(), &["status", "--porcelain"]), "");
    let files = git(user.path(), &["ls-tree", "-r", "--format=%(objectmode) %(path)", BRANCH]);
    assert_eq!(files, "100755 a.yaml\n100644 new/b c.yaml");
}

#[test]
fn a_push_moves_only_the_ref_that_it_expected() {
    let user = checkout();
    let ((first, base), (second, _)) = (mirror(user.path()), mirror(user.path()));
    let (winner, loser) = (commit(&first, &base, "a: 2\n"), commit(&second, &base, "a: 3\n"));
    assert_eq!(first.push(BRANCH, None, Some(winner)).unwrap(), Pushed::Done);
    assert_eq!(second.push(BRANCH, None, Some(loser)).unwrap(), Pushed::Overtaken);
    assert_eq!(second.push(BRANCH, Some(loser), None).unwrap(), Pushed::Overtaken);
    assert_eq!(second.fetch(BRANCH).unwrap(), Some(winner));
    assert_eq!(first.push(BRANCH, Some(winner), None).unwrap(), Pushed::Done);
    second.fetch_base("main").unwrap();
    assert!(second.branches().unwrap().is_empty());
}

#[test]
fn of_two_runs_that_push_the_same_edit_in_one_second_only_one_wins() {
    let (forge, user) = (crate::support::forge::TestForge::github(), checkout());
    forge.push(user.path(), &["main"]);
    let runs = [(); 2].map(|()| mirror(Path::new(&forge.person_url())));
    let pushed = runs.map(|(mirror, base)| mirror.push(BRANCH, None, Some(commit(&mirror, &base, "a: 2\n"))).unwrap());
    assert_eq!(pushed, [Pushed::Done, Pushed::Overtaken]);
}

#[test]
fn an_amend_breaks_the_seal_and_a_checked_out_branch_is_not_moved() {
    let user = checkout();
    let (mirror, base) = mirror(user.path());
    let id = commit(&mirror, &base, "a: 2\n");
    mirror.push(BRANCH, None, Some(id)).unwrap();
    assert_eq!(mirror.sealed(id).unwrap().note, "a note");
    git(user.path(), &["switch", "-q", "rightsizer/prod/web"]);
    assert!(mirror.push(BRANCH, Some(id), None).unwrap_err().to_string().contains("checked out"));
    git(user.path(), &["commit", "-q", "--amend", "--no-edit"]);
    assert!(mirror.sealed(mirror.fetch(BRANCH).unwrap().unwrap()).is_none());
}

#[test]
fn git_accepts_a_signature_by_each_kind_of_key_however_it_was_pasted() {
    let user = checkout();
    let (mirror, base) = mirror(user.path());
    for (kind, bits) in [("ed25519", "256"), ("ecdsa", "256"), ("ecdsa", "384"), ("ecdsa", "521"), ("rsa", "2048")] {
        let file = keys::generate(&user.path().join(format!("{kind}-{bits}")), &["-t", kind, "-b", bits]);
        let pasted = format!("\u{feff}{}", std::fs::read_to_string(&file).unwrap().replace('\n', " \r\n  "));
        mirror.sign_with(Some(Signer { key: SigningKey::parse(&pasted).unwrap(), committer: None }));
        // The numbers of an ECDSA signature are written in more than one way, by their first byte.
        for _ in 0..4 {
            let id = commit(&mirror, &base, "a: 2\n");
            keys::verify(mirror.git_dir(), &id.to_string(), &file);
            assert_eq!(mirror.sealed(id).unwrap().note, "a note");
        }
    }
}

#[test]
fn a_seal_of_version_1_is_still_known() {
    let user = checkout();
    let (mirror, _) = mirror(user.path());
    let released = include_bytes!("../../tests/formats/commit-v1.txt");
    let id = mirror.open().unwrap().odb().unwrap().write(git2::ObjectType::Commit, released).unwrap();
    assert!(mirror.sealed(id).unwrap().note.starts_with("v1 "));
}

#[test]
fn a_squash_that_names_only_the_bot_as_co_author_is_the_bots() {
    let user = checkout();
    let is_bots = |message: &str| {
        git(user.path(), &["commit", "-q", "--allow-empty", "-m", message]);
        let repository = git2::Repository::open(user.path()).unwrap();
        is_bot(&repository.head().unwrap().peel_to_commit().unwrap(), Some("sizer@example.com"))
    };
    let squash = "Resize (#1)\n\nCo-authored-by: rightsizer <rightsizer@noreply.invalid>";
    assert!(is_bots(squash) && !is_bots(&format!("{squash}\nCo-authored-by: B <b@example.com>")));
    assert!(is_bots("Resize (#2)\n\nCo-authored-by: Sizer <sizer@example.com>"));
    assert!(!is_bots("Resize (#3)\n\nCo-authored-by: Resizer <resizer@example.com>"));
}

#[test]
fn a_merge_of_the_bots_commit_is_the_bots_and_its_revert_is_not() {
    let user = checkout();
    let (mirror, base) = mirror(user.path());
    mirror.push(BRANCH, None, Some(commit(&mirror, &base, "a: 2\n"))).unwrap();
    let head_is_bots =
        || is_bot(&git2::Repository::open(user.path()).unwrap().head().unwrap().peel_to_commit().unwrap(), None);
    assert!(!head_is_bots());
    git(user.path(), &["merge", "-q", "--no-ff", "--no-edit", BRANCH]);
    assert!(head_is_bots());
    git(user.path(), &["revert", "--no-edit", "-m1", "HEAD"]);
    assert!(!head_is_bots());
}

#[test]
fn a_checkout_stands_for_its_remote_and_a_password_is_never_shown() {
    let user = checkout();
    git(user.path(), &["remote", "add", "upstream", "https://me:hunter%402@git.example.com/a/b.git"]);
    let origin = Remote::locate(user.path().to_str().unwrap()).unwrap();
    assert_eq!(origin.to_string(), "https://git.example.com/a/b.git");
    assert!(!format!("{origin:?}").contains("hunter"));
    assert_eq!(
        Remote::locate("git@example.com:a/b.git").unwrap().url().unwrap().to_string(),
        "git@example.com:a/b.git"
    );
    assert!(Remote::locate("/no/such/directory").unwrap_err().is::<BadInput>());
}

#[test]
fn any_text_gives_a_valid_name_of_its_own() {
    assert_eq!(ref_part("prod-eu.1"), "prod-eu.1");
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = ["a", "A", ".", "..", "/", "-", ".lock", "@{", " ", "é", "\\", "*", "\n", "0123456789012345678901234"];
    let mut seen = BTreeMap::new();
    for _ in 0..3000 {
        let text: String = (0..random.usize(0..7)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        let part = ref_part(&text);
        assert!(git2::Reference::is_valid_name(&format!("refs/heads/{part}/{part}")), "{text:?} gave {part}");
        assert_eq!(*seen.entry(part.to_lowercase()).or_insert(text.clone()), text);
    }
}

#[test]
fn a_host_key_counts_only_for_its_own_host() {
    let known = "# a ssh-rsa K1\r\nb,[c]:2222 ssh-ed25519 K1 note\r\nd ssh-rsa K2\n@revoked * ssh-rsa K2\n";
    let knows = |host, key| ssh::is_known(known, host, key);
    assert!(knows("b", "K1") && knows("c", "K1"));
    assert!(!knows("a", "K1") && !knows("b", "K3") && !knows("d", "K1") && !knows("d", "K2"));
}

#[test]
fn a_kept_shallow_clone_follows_its_remote() {
    let (forge, user) = (crate::support::forge::TestForge::github(), checkout());
    let add = |count| (0..count).for_each(|_| drop(git(user.path(), &["commit", "-qm", "More", "--allow-empty"])));
    add(260);
    forge.push(user.path(), &["main", &format!("main~1:{BRANCH}")]);
    let (mirror, first) = mirror(Path::new(&forge.person_url()));
    mirror.check_push().unwrap();
    mirror.reach(&first, Timestamp::MAX).unwrap();
    assert!(mirror.open().unwrap().is_shallow() && mirror.branches().unwrap().len() == 1);

    add(2);
    forge.push(user.path(), &["main", &format!(":{BRANCH}")]);
    let second = mirror.fetch_base("main").unwrap();
    assert!(second.head != first.head && mirror.contains(second.head, first.head));
    assert!(mirror.branches().unwrap().is_empty());
    let id = commit(&mirror, &second, "a: 2\n");
    assert_eq!(mirror.push(BRANCH, Some(first.head), Some(id)).unwrap(), Pushed::Overtaken);
    assert_eq!(mirror.push(BRANCH, None, Some(id)).unwrap(), Pushed::Done);
    forge.delete_branch("rightsizer/prod/web");
    assert_eq!(mirror.fetch(BRANCH).unwrap(), None);

    mirror.reach(&second, Timestamp::UNIX_EPOCH).unwrap();
    assert_eq!(git(mirror.git_dir(), &["rev-list", "--count", "main"]), "263");
    git(mirror.git_dir(), &["fsck", "--strict"]);
}

#[test]
fn a_redirect_takes_the_token_to_no_other_host() {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let port = server.server_addr().to_ip().unwrap().port();
    let mirror = Mirror::new(Remote::locate(&format!("http://127.0.0.1:{port}/here.git")).unwrap()).unwrap();
    mirror.authenticate(Some("token".into()));
    let asked = std::thread::scope(|scope| {
        let answer = |request: tiny_http::Request| {
            let path = request.url().to_owned();
            let (status, header) = match path.strip_prefix("/here.git") {
                Some(rest) => (302, format!("Location: http://localhost:{port}/elsewhere.git{rest}")),
                None => (401, "WWW-Authenticate: Basic".to_owned()),
            };
            let header: tiny_http::Header = header.parse().unwrap();
            request.respond(tiny_http::Response::empty(status).with_header(header)).unwrap();
            path
        };
        let server = &server;
        let serving = scope.spawn(move || server.incoming_requests().map(answer).collect::<Vec<_>>());
        let _ = (mirror.base_branch(None), mirror.check_push(), mirror.fetch(BRANCH));
        server.unblock();
        serving.join().unwrap()
    });
    assert!(asked.len() >= 3 && asked.iter().all(|path| path.starts_with("/here.git")), "{asked:?}");
}
