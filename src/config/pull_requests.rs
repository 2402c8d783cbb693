//! How changes are grouped into pull requests, and what those look like.

use schemars::JsonSchema;
use serde::Deserialize;

use super::Config;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct PullRequests {
    /// What one pull request covers. It never spans environments.
    pub group_by: GroupBy,
    /// The most that are open at once per environment. An urgent one passes it.
    pub max_open: usize,
    /// The most that are open at once in the repository. An urgent one passes it.
    pub max_open_total: Option<usize>,
    /// Labels for every pull request.
    pub labels: Vec<String>,
    /// Accounts that are asked to review.
    pub reviewers: Vec<String>,
    /// Opens pull requests as drafts.
    pub draft: bool,
    /// The label of a pull request that answers an OOM kill or undoes a cut.
    pub urgent_label: String,
    /// The author and committer of the bot's commits.
    pub author: Option<CommitAuthor>,
    /// Which pull requests merge by themselves, in environments that do not say.
    pub automerge: Automerge,
    /// How automerge merges.
    pub merge_method: MergeMethod,
    /// Lets automerge merge at once where the base branch requires no check or review to wait for.
    pub merge_directly: bool,
    /// Keeps one issue that shows what is open, waiting and held, with boxes to tick.
    pub dashboard: bool,
    /// Files of the repository that replace the built-in templates.
    pub templates: TemplateFiles,
}

impl Default for PullRequests {
    fn default() -> Self {
        Self {
            group_by: GroupBy::App,
            max_open: 10,
            max_open_total: None,
            labels: Vec::new(),
            reviewers: Vec::new(),
            draft: false,
            urgent_label: "urgent".to_owned(),
            author: None,
            automerge: Automerge::Off,
            merge_method: MergeMethod::Squash,
            merge_directly: false,
            dashboard: false,
            templates: TemplateFiles::default(),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum GroupBy {
    App,
    Environment,
    Namespace,
    Workload,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Automerge {
    #[default]
    Off,
    Rises,
    All,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum MergeMethod {
    Squash,
    Merge,
    Rebase,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommitAuthor {
    /// The name that `git log` shows.
    pub name: String,
    /// The address by which the forge links a commit to an account.
    pub email: String,
}

/// What an environment may set for its own pull requests. What is left out comes from the top level.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "Routing")]
pub(super) struct RoutingLayer {
    /// What one pull request covers.
    pub(super) group_by: Option<GroupBy>,
    /// Labels for every pull request.
    pub(super) labels: Option<Vec<String>>,
    /// Accounts that are asked to review.
    pub(super) reviewers: Option<Vec<String>>,
    /// Opens pull requests as drafts.
    pub(super) draft: Option<bool>,
}

/// The settings that an environment's pull requests end up with.
pub struct Routing<'a> {
    pub group_by: GroupBy,
    pub labels: &'a [String],
    pub reviewers: &'a [String],
    pub draft: bool,
}

impl Config {
    pub fn routing(&self, environment: &str) -> Routing<'_> {
        let (common, own) = (&self.pull_requests, self.environments.get(environment).map(|it| &it.pull_requests));
        Routing {
            group_by: own.and_then(|own| own.group_by).unwrap_or(common.group_by),
            labels: own.and_then(|own| own.labels.as_ref()).unwrap_or(&common.labels),
            reviewers: own.and_then(|own| own.reviewers.as_ref()).unwrap_or(&common.reviewers),
            draft: own.and_then(|own| own.draft).unwrap_or(common.draft),
        }
    }

    /// The environment that this one's cuts wait for.
    pub fn after(&self, environment: &str) -> Option<&str> {
        self.environments.get(environment)?.after.as_deref()
    }

    pub fn automerge(&self, environment: &str) -> Automerge {
        let own = self.environments.get(environment).and_then(|environment| environment.automerge);
        own.unwrap_or(self.pull_requests.automerge)
    }

    /// Whether any environment may have it.
    pub fn has_automerge(&self) -> bool {
        let own = self.environments.values().filter_map(|environment| environment.automerge);
        own.chain([self.pull_requests.automerge]).any(|mode| mode != Automerge::Off)
    }
}

/// Jinja templates, by their paths from the repository's root.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct TemplateFiles {
    /// A pull request's title.
    pub title: Option<String>,
    /// A pull request's body.
    pub body: Option<String>,
    /// The message of a pull request's commit.
    pub commit_message: Option<String>,
}

impl TemplateFiles {
    /// Each template that is set: its key, and its path.
    pub fn named(&self) -> impl Iterator<Item = (&'static str, &str)> {
        [("title", &self.title), ("body", &self.body), ("commitMessage", &self.commit_message)]
            .into_iter()
            .filter_map(|(name, path)| Some((name, path.as_deref()?)))
    }
}
