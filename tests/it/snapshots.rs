//! What users see, word for word, on the demo's example.

use tempfile::TempDir;

use crate::harness::{Run, git, rightsizer};

struct Example {
    directory: TempDir,
    tour: String,
}

impl Example {
    fn new() -> Self {
        let directory = TempDir::new().unwrap();
        let tour = Run::of(rightsizer(&["demo", "--dir"]).arg(directory.path()).env("PATH", "")).exits(0).stdout;
        Self { directory, tour }
    }

    fn output(&self, command: &str) -> String {
        let mut command = rightsizer(&command.split(' ').collect::<Vec<_>>());
        command.args(["--snapshot", "../cluster.yaml"]).current_dir(self.directory.path().join("shop"));
        Run::of(command.env("PATH", "")).exits(0).stdout
    }

    /// Leaves out what depends on the day and on the directory.
    #[track_caller]
    fn assert(&self, name: &str, text: &str) {
        let text = text.replace(self.directory.path().canonicalize().unwrap().to_str().unwrap(), "[directory]");
        let filters = vec![
            (r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:[\d.]+)?(Z| UTC)?)?", "[date]"),
            (r"\b[0-9a-f]{12,40}\b", "[commit]"),
            (r"<!-- rightsizer[^>]*-->", "[marker]"),
        ];
        insta::with_settings!({filters => filters, omit_expression => true, prepend_module_to_snapshot => false}, {
            insta::assert_snapshot!(name, text);
        });
    }
}

#[test]
fn the_demo_and_the_plan() {
    let example = Example::new();
    example.assert("demo", &example.tour);
    for form in ["text", "markdown", "json"] {
        example.assert(&format!("plan-{form}"), &example.output(&format!("plan -o {form}")));
        example.assert(&format!("explain-{form}"), &example.output(&format!("explain shop-prod/web -o {form}")));
    }
}

#[test]
fn the_commit_and_the_review_of_a_branch() {
    let example = Example::new();
    let checkout = example.directory.path().join("shop");
    let branches = git(&checkout, &["for-each-ref", "--format=%(refname)", "refs/remotes/origin/rightsizer"]);
    git(&checkout, &["checkout", "-q", branches.lines().next().unwrap()]);
    example.assert("commit", &git(&checkout, &["log", "-1", "--format=%B"]));
    for form in ["text", "markdown"] {
        example.assert(&format!("review-{form}"), &example.output(&format!("review --base main -o {form}")));
    }
}

#[test]
fn the_help() {
    let help = |command: &[&str]| Run::of(rightsizer(command).arg("--help")).exits(0).stdout;
    let overview = help(&[]);
    let listed = overview.lines().skip_while(|line| *line != "Commands:").take_while(|line| !line.is_empty());
    let commands = listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let pages: Vec<String> = commands.filter(|name| !["", "help"].contains(name)).map(|name| help(&[name])).collect();
    insta::with_settings!({omit_expression => true, prepend_module_to_snapshot => false}, {
        insta::assert_snapshot!("help", format!("{overview}\n{}", pages.join("\n")));
    });
}
