//! The requests to one GitLab project that the client's methods are made of.

use std::sync::OnceLock;

use anyhow::Result;
use reqwest::Method;
use serde_json::Value;
use url::Url;

use super::objects::{GitlabProject, GitlabUser, MergeRequest, Note};
use crate::forge::answer::ATTEMPTS;
use crate::forge::api::{RestApi, with_query};
use crate::forge::common;
use crate::forge::connection::Connection;
use crate::forge::retry;
use crate::forge::types::PullRequest;

const PERMISSIONS: &str = "the scope `api` and at least the Developer role (to comment, Reporter); a job's own \
    CI_JOB_TOKEN is not enough";

pub struct ProjectApi {
    pub rest: RestApi,
    me: OnceLock<GitlabUser>,
    project: OnceLock<GitlabProject>,
}

impl ProjectApi {
    pub fn new(connection: Connection) -> Result<Self> {
        Ok(Self {
            rest: RestApi::new(connection, "per_page", PERMISSIONS)?,
            me: OnceLock::new(),
            project: OnceLock::new(),
        })
    }

    pub fn account(&self) -> Result<&GitlabUser> {
        let me = self.me.get().cloned().map_or_else(|| self.rest.get(&self.rest.http.url(&["user"])), Ok)?;
        Ok(self.me.get_or_init(|| me))
    }

    pub fn project(&self) -> Result<&GitlabProject> {
        let url = self.rest.http.url(&["projects", &format!("{}/{}", self.rest.owner, self.rest.name)]);
        let project = self.project.get().cloned().map_or_else(|| self.rest.get(&url), Ok)?;
        Ok(self.project.get_or_init(|| project))
    }

    /// By the project's number: under the former path of one that has moved, GitLab refuses every write.
    pub fn url(&self, segments: &[&str]) -> Result<Url> {
        Ok(self.rest.http.url(&[&["projects", &self.project()?.id.to_string()], segments].concat()))
    }

    pub fn request_url(&self, number: u64, rest: &[&str]) -> Result<Url> {
        self.url(&[&["merge_requests", &number.to_string()], rest].concat())
    }

    /// Oldest first, so that one which is opened meanwhile pushes none out of sight.
    pub fn list(&self, query: &[(&str, &str)]) -> Result<Vec<PullRequest>> {
        let url = with_query(self.url(&["merge_requests"])?, &[query, &[("sort", "asc")]].concat());
        Ok(common::oldest_first(self.rest.list::<MergeRequest>(&url)?.into_iter().map(PullRequest::from).collect()))
    }

    pub fn read(&self, number: u64) -> Result<MergeRequest> {
        self.rest.get(&self.request_url(number, &[])?)
    }

    pub fn edit(&self, number: u64, fields: Value) -> Result<MergeRequest> {
        let url = self.request_url(number, &[])?;
        let send = || self.rest.send(Method::PUT, &url, fields.clone());
        // GitLab holds a lock while it takes in a push.
        self.rest.check(retry::until(ATTEMPTS, send, |answer| !answer.says("resource lock"))?)?.json()
    }

    /// Oldest first, with those that GitLab wrote.
    pub fn notes(&self, number: u64) -> Result<Vec<Note>> {
        self.rest.list(&with_query(self.request_url(number, &["notes"])?, &[("sort", "asc")]))
    }
}
