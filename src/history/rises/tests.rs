//! Rises in real repositories.

use std::fs;

use git2::{IndexAddOption, Signature, Time};
use jiff::SignedDuration;
use tempfile::TempDir;

use super::*;
use crate::model::{Directory, Origin};

struct Repo {
    folder: TempDir,
    git: Repository,
}

fn ago(days: i64) -> Timestamp {
    "2030-03-20T12:00:00Z".parse::<Timestamp>().unwrap() - SignedDuration::from_hours(24 * days)
}

fn web(resources: &str) -> String {
    format!(
        "apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: web}}\nspec:\n  template:\n    spec:\n      containers:\n      \
         - name: app\n        image: web:1\n        resources: {resources}\n"
    )
}

fn cpu(request: &str) -> String {
    web(&format!("{{requests: {{cpu: {request}}}}}"))
}

impl Repo {
    /// An overlay `prod` on a `base`, first committed `days` ago.
    fn new(days: i64, base: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let repo = Self { git: Repository::init(folder.path()).unwrap(), folder };
        repo.write("base/kustomization.yaml", "resources: [web.yaml]\n")
            .write("prod/kustomization.yaml", "resources: [../base]\n");
        repo.change(days, base);
        repo
    }

    fn write(&self, file: &str, text: &str) -> &Self {
        let path = self.folder.path().join(file);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
        self
    }

    fn change(&self, days: i64, base: &str) -> Oid {
        self.write("base/web.yaml", base).commit(days, "Change")
    }

    fn commit(&self, days: i64, message: &str) -> Oid {
        self.commit_on(&Vec::from_iter(self.git.refname_to_id("HEAD")), days, message)
    }

    fn commit_on(&self, parents: &[Oid], days: i64, message: &str) -> Oid {
        let mut index = self.git.index().unwrap();
        index.add_all(["*"], IndexAddOption::DEFAULT, None).unwrap();
        let tree = self.git.find_tree(index.write_tree().unwrap()).unwrap();
        let person = Signature::new("Test", "test@example.com", &Time::new(ago(days).as_second(), 0)).unwrap();
        let parents: Vec<_> = parents.iter().map(|id| self.git.find_commit(*id).unwrap()).collect();
        let id = self.git.commit(None, &person, &person, message, &tree, &parents.iter().collect::<Vec<_>>()).unwrap();
        self.git.set_head_detached(id).unwrap();
        id
    }

    /// The last 30 days of `prod`, whose working tree is in `within`.
    fn past_within(&self, within: &str) -> Past {
        let source = Source::Directory(Directory { path: RepoPath::new("prod").unwrap(), ..Directory::default() });
        let app = App::new("prod".into(), source, Origin::Scanned);
        let renderer = Renderer::new(&[]);
        let rendered = renderer.read(&Tree::working(&self.folder.path().join(within)).unwrap(), &app.source).unwrap();
        let today = Inventory::from_objects(&rendered.objects, None).0;
        let query = RiseQuery {
            app: &app,
            workloads: today.workloads.iter().collect(),
            since: ago(30),
            bot_email: None,
            follow: &|_, app| Ok(Some(app.source.clone())),
        };
        let (head, within) = (self.git.refname_to_id("HEAD").unwrap(), RepoPath::new(within).unwrap());
        rises(self.git.path(), head, &within, &renderer, &[query], ago(0)).remove(0).remove(0)
    }

    fn past(&self) -> Past {
        self.past_within("")
    }

    /// Each rise as `days ago: from to`, then any gap.
    fn told(&self) -> Vec<String> {
        let past = self.past();
        let days = |at| ago(0).duration_since(at).as_hours() / 24;
        let tell = |rise: &Rise| {
            format!("{}: {} {}", days(rise.at), rise.from.canonical(Resource::Cpu), rise.to.canonical(Resource::Cpu))
        };
        let rises = past.containers.values().flat_map(|container| &container.rises.cpu).map(tell);
        rises.chain(past.history_gap.map(|gap| format!("{}: gap", days(gap.until)))).collect()
    }
}

#[test]
fn rises_in_the_window_are_found_newest_first_and_falls_are_not() {
    let repo = Repo::new(90, &cpu("100m"));
    repo.change(40, &cpu("200m"));
    repo.change(20, &cpu("300m"));
    repo.change(10, &cpu("250m"));
    let last = repo.change(5, &cpu("1"));
    repo.write("README", "other").commit(1, "Unrelated");
    assert_eq!(repo.told(), ["5: 250m 1", "20: 200m 300m"]);
    let rise = &repo.past().containers["app"].rises.cpu[0];
    assert_eq!((rise.commit.clone(), rise.by_bot), (Some(last.to_string()), false));
    let changes = &repo.past().containers["app"].changes;
    assert_eq!(changes.iter().map(|change| change.at).collect::<Vec<_>>(), [ago(5), ago(10), ago(20)]);
}

#[test]
fn a_first_appearance_is_no_rise_but_a_return_to_the_limit_is() {
    let repo = Repo::new(9, &web("{}"));
    repo.change(8, &web("{limits: {cpu: 2}}"));
    repo.change(7, &web("{limits: {cpu: 2}, requests: {cpu: 100m}}"));
    assert_eq!(repo.told(), [""; 0]);
    repo.change(6, &web("{limits: {cpu: 2}}"));
    assert_eq!(repo.told(), ["6: 100m 2"]);
}

#[test]
fn a_new_overlay_is_a_first_appearance() {
    let repo = Repo::new(90, &cpu("100m"));
    fs::remove_dir_all(repo.folder.path().join("prod")).unwrap();
    repo.commit(60, "Drop");
    repo.change(5, &cpu("1"));
    repo.write("prod/kustomization.yaml", "resources: [../base]\n").commit(2, "Add");
    assert_eq!(repo.told(), [""; 0]);
}

#[test]
fn an_uncommitted_rise_counts() {
    let repo = Repo::new(90, &cpu("100m"));
    repo.write("base/web.yaml", &cpu("1"));
    assert_eq!(repo.told(), ["0: 100m 1"]);
    assert_eq!(repo.past().containers["app"].rises.cpu[0].commit, None);
}

#[test]
fn a_rise_dates_from_its_merge() {
    let repo = Repo::new(90, &cpu("100m"));
    let main = repo.git.refname_to_id("HEAD").unwrap();
    let branch = repo.change(50, &cpu("1"));
    repo.commit_on(&[main, branch], 3, "Merge");
    assert_eq!(repo.told(), ["3: 100m 1"]);
}

#[test]
fn dates_that_are_out_of_order_hide_nothing() {
    let repo = Repo::new(90, &cpu("100m"));
    repo.change(4, &cpu("200m"));
    repo.change(400, &cpu("300m"));
    assert_eq!(repo.told(), ["4: 200m 300m", "4: 100m 200m"]);
}

#[test]
fn a_file_that_is_no_longer_an_input_is_followed() {
    let repo = Repo::new(90, &cpu("2"));
    repo.write("prod/kustomization.yaml", "resources: [../base]\npatches: [{path: size.yaml}]\n");
    repo.write("prod/size.yaml", &cpu("100m")).commit(60, "Patch");
    repo.write("prod/size.yaml", &cpu("200m")).commit(9, "Raise");
    repo.write("prod/kustomization.yaml", "resources: [../base]\n").commit(2, "Drop the patch");
    assert_eq!(repo.told(), ["2: 200m 2", "9: 100m 200m"]);
}

#[test]
fn an_image_bump_hides_no_rise_that_comes_with_it() {
    let repo = Repo::new(90, &cpu("100m"));
    repo.change(9, &cpu("1").replace("web:1", "web:2"));
    repo.change(2, &cpu("1").replace("web:1", "web:3"));
    assert_eq!(repo.told(), ["9: 100m 1"]);
}

#[test]
fn a_revision_that_does_not_render_hides_no_rise() {
    let repo = Repo::new(90, &cpu("100m"));
    repo.change(9, "kind: [");
    repo.change(8, &cpu("lots"));
    repo.change(7, &cpu("1"));
    assert_eq!(repo.told(), ["7: 100m 1"]);

    let long_broken = Repo::new(90, "kind: [");
    long_broken.change(7, &cpu("1"));
    assert_eq!(long_broken.told(), ["7: gap"]);
    let born_broken = Repo::new(9, "kind: [");
    born_broken.change(7, &cpu("1"));
    assert_eq!(born_broken.told(), [""; 0]);
}

#[test]
fn a_shallow_clone_that_cannot_be_deepened_leaves_a_gap() {
    let repo = Repo::new(90, &cpu("100m"));
    let old = repo.change(40, &cpu("200m"));
    let recent = repo.change(9, &cpu("300m"));
    repo.change(2, &cpu("1"));
    fs::write(repo.git.path().join("shallow"), format!("{recent}\n")).unwrap();
    assert_eq!(repo.told(), ["2: 300m 1", "9: gap"]);
    assert!(repo.past().history_gap.unwrap().reason.contains("fetch-depth: 0"));
    fs::write(repo.git.path().join("shallow"), format!("{old}\n")).unwrap();
    assert_eq!(repo.told(), ["2: 300m 1", "9: 200m 300m"]);
}

#[test]
fn a_directory_inside_a_larger_repository_has_a_history() {
    let repo = Repo::new(90, &cpu("9"));
    repo.write("deploy/prod/web.yaml", &cpu("100m")).commit(20, "Add");
    repo.write("deploy/prod/web.yaml", &cpu("1")).commit(3, "Raise");
    let rises = &repo.past_within("deploy").containers["app"].rises.cpu;
    assert_eq!(rises.iter().map(|rise| rise.at).collect::<Vec<_>>(), [ago(3)]);
}
