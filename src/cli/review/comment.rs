//! The one comment that `review --comment` keeps on a pull request.

use anyhow::{Context, Result, bail};
use serde_json::Value;

use crate::cli::common::{Common, OutputForm};
use crate::forge::{self, EnvVariables};
use crate::git;
use crate::model::{BadInput, Plan, Severity, digest};
use crate::report::{Report, Templates};

const RESOLVED: &str = "**Resolved:** the earlier findings are gone.";
/// Follows the marker while the comment has findings.
const OPEN: &str = "<!-- open -->";
/// For the marker and the line that says "resolved".
const RESERVED_BYTES: usize = 200;

#[derive(clap::Args)]
pub struct CommentFlags {
    /// Keep one comment on the pull request up to date
    #[arg(long)]
    comment: bool,

    /// The pull request to comment on [default: the one that the workflow runs for]
    #[arg(long, value_name = "NUMBER", requires = "comment")]
    pull_request: Option<u64>,

    #[command(flatten)]
    forge: forge::ForgeOptions,
}

/// A token that may not comment is no failure: a pull request from a fork never has another.
pub fn keep_current(args: &CommentFlags, common: &Common<impl OutputForm>, plan: &Plan, report: &Report) -> Result<()> {
    match if args.comment { post(args, common, plan, report) } else { Ok(()) } {
        Err(error) if forge::is_denied(&error) => {
            tracing::warn!("no comment was posted, as is usual for a pull request from a fork: {error:#}");
            Ok(())
        }
        result => result.context("cannot comment on the pull request"),
    }
}

fn post(args: &CommentFlags, common: &Common<impl OutputForm>, plan: &Plan, report: &Report) -> Result<()> {
    let variables = EnvVariables::from_env();
    let Some(number) = args.pull_request.or_else(|| workflow_pull_request(&variables)) else {
        bail!(BadInput("this is no pull request's workflow; give --pull-request NUMBER".to_owned()));
    };
    let checkout = git2::Repository::discover(common.directory()?)?;
    // GitLab runs the pipeline of a fork's merge request in the fork, where that number is another's.
    let target = variables.get("CI_MERGE_REQUEST_PROJECT_URL").filter(|_| args.pull_request.is_none());
    let remote = target.map(String::from).or_else(|| git::remote_url(&checkout));
    let of_job = || Some(format!("{}/{}", variables.get("GITHUB_SERVER_URL")?, variables.get("GITHUB_REPOSITORY")?));
    let remote = git::Remote::parse(&remote.or_else(of_job).context("the checkout has no remote")?)?;
    let forge = forge::connect(&remote, &args.forge, &variables)?;
    let forge = forge.context("the checkout's remote is on no forge; give --forge and --api-url")?;

    let (marker, me) = (marker(common), forge.me()?);
    // Anyone can write the marker, so it counts only in the bot's own comment.
    let comments = forge.comments(number)?;
    let existing = comments.iter().find(|comment| comment.author == me && comment.body.starts_with(&marker));
    let has_findings = plan.findings.iter().any(|finding| finding.severity > Severity::Info);
    let had_findings = existing.is_some_and(|it| it.body.lines().take(4).any(|line| line == OPEN || line == RESOLVED));
    let state = match (has_findings, had_findings) {
        (true, _) => format!("{OPEN}\n"),
        (false, true) => format!("\n{RESOLVED}\n"),
        (false, false) => String::new(),
    };
    let text = report.review_markdown(&Templates::builtin(), forge::MAX_BODY_BYTES - RESERVED_BYTES)?;
    let body = format!("{marker}\n{state}\n{}", text.trim_end());
    match existing {
        Some(comment) if comment.body.trim_end() == body => Ok(()),
        Some(comment) => forge.update_comment(number, comment.id, &body),
        None if has_findings || !plan.changes.is_empty() => forge.comment(number, &body),
        None => Ok(()),
    }
}

/// Jobs that review different environments of one pull request each keep a comment of their own.
fn marker(common: &Common<impl OutputForm>) -> String {
    let scope = [&common.environments[..], &common.namespaces, common.cluster.as_slice()].map(|names| names.join(","));
    format!("<!-- rightsizer-review v1 scope={:.8} -->", digest(&[scope.join("\n").as_bytes()]))
}

/// Gitea and Forgejo set the same variables as GitHub.
fn workflow_pull_request(variables: &EnvVariables) -> Option<u64> {
    let from_event = || {
        let event: Value = serde_json::from_slice(&std::fs::read(variables.get("GITHUB_EVENT_PATH")?).ok()?).ok()?;
        event["pull_request"]["number"].as_u64()
    };
    let from_ref = || variables.get("GITHUB_REF")?.strip_prefix("refs/pull/")?.split('/').next();
    from_event().or_else(|| from_ref().or(variables.get("CI_MERGE_REQUEST_IID"))?.parse().ok())
}
