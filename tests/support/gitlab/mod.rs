//! A GitLab on loopback, served under a path, with one project in a subgroup.
//!
//! It is a second API over the GitHub fake's repository and pull requests. The bot calls this one, and the person goes
//! on calling the other. It keeps GitLab's traps: auto-merge merges at once where it can, a push turns it off, a new
//! commit is `checking` at first, and a line that starts with a slash is a command.

mod parameters;
mod routes;
mod shapes;

use std::sync::{Arc, Mutex, MutexGuard};

use super::github::{Dialect, Github};
pub use shapes::Project;
use shapes::{API_PATH, PROJECT_PATH, SERVER_PATH};

pub struct Gitlab {
    /// As a job has it in `CI_SERVER_URL`.
    pub server_url: String,
    pub api_url: String,
    pub project_url: String,
    project: Arc<Mutex<Project>>,
}

impl Gitlab {
    pub fn start() -> (Self, Github) {
        let project = Arc::new(Mutex::new(Project::default()));
        let shared = project.clone();
        let fake = Github::start();
        fake.speak(Dialect {
            repository_path: format!("{SERVER_PATH}/{PROJECT_PATH}"),
            head_refs: "refs/merge-requests",
            push_ends_auto_merge: true,
            api: Some((
                API_PATH,
                Arc::new(move |state, caller, call| routes::answer(state, &mut shared.lock().unwrap(), caller, call)),
            )),
        });
        let server_url = format!("{}{SERVER_PATH}", fake.url);
        let (api_url, project_url) = (format!("{}{API_PATH}", fake.url), format!("{server_url}/{PROJECT_PATH}"));
        (Self { server_url, api_url, project_url, project }, fake)
    }

    pub fn project(&self) -> MutexGuard<'_, Project> {
        self.project.lock().unwrap()
    }
}
