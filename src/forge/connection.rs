//! What a client is made from: a server, a repository on it, and who to be there.

use octocrab::auth::AppAuth;
use secrecy::SecretString;

use super::http::Http;

pub enum Login {
    /// A token, and the variable that it came from.
    Token(SecretString, &'static str),
    App(Box<AppAuth>),
}

pub struct Connection {
    pub http: Http,
    pub login: Login,
    /// The user or organisation. On GitLab, the group and its subgroups, with slashes between them.
    pub owner: String,
    pub name: String,
    /// Whether git may send the token to the remote.
    pub serves_git: bool,
}
