//! octocrab, made blocking, and sending through the transport that all forges share.
//!
//! It is built on that transport and so without its own retry layer, as under `RetryConfig::None`: that layer replays
//! a POST at once and waits out a rate limit however long it is. Its own client also follows a 301 with a GET, which
//! loses a write to a renamed repository.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use http::{Request, Response, header};
use http_body_util::BodyExt;
use octocrab::models::AppId;
use octocrab::{AuthState, OctoBody, Octocrab, OctocrabBuilder, Page};
use secrecy::SecretString;
use serde_json::{Value, json};
use tower::BoxError;
use url::Url;

use crate::forge::answer::{Answer, Reply, UNEXPECTED_FORM};
use crate::forge::connection::{Connection, Login};
use crate::forge::http::{MAX_PAGES, Transport};
use crate::forge::retry;
use crate::forge::types::Denied;

pub const PERMISSIONS: &str =
    "`contents: write` and `pull-requests: write` on the repository (to comment, only the latter)";
/// An App's token with less time left might expire during a push or the wait for a rate limit.
const MIN_LIFE: Duration = Duration::from_secs(15 * 60);

pub struct GithubApi {
    /// Acts with the token, or as the App itself.
    root: Octocrab,
    /// Acts as the App's installation, on this one repository.
    installation: OnceLock<Octocrab>,
    pub connection: Connection,
}

impl GithubApi {
    pub fn new(connection: Connection) -> Result<Self> {
        let auth = match &connection.login {
            Login::Token(token, _) => AuthState::AccessToken { token: token.clone() },
            Login::App(app) => AuthState::App((**app).clone()),
        };
        let (transport, url) = (connection.http.transport.clone(), connection.http.url(&[]));
        let service = tower::service_fn(move |request| forward(transport.clone(), url.clone(), request));
        // It starts a task, so it is built inside the runtime.
        let build = async { OctocrabBuilder::new_empty().with_service(service).with_auth(auth).build() };
        let root = connection.http.block_on(build)?;
        Ok(Self { root, installation: OnceLock::new(), connection })
    }

    /// An App's is fetched anew when it nears its end.
    pub fn token(&self) -> Result<SecretString> {
        match &self.connection.login {
            Login::Token(token, _) => Ok(token.clone()),
            Login::App(app) => self.installation_token(app.app_id),
        }
    }

    /// The login of the App, if it acts as one.
    pub fn app_login(&self) -> Result<Option<String>> {
        let Login::App(app) = &self.connection.login else { return Ok(None) };
        // octocrab's model of an App cannot hold one that an enterprise owns.
        let app: Value = self.as_app(app.app_id, &self.root, async |crab| crab.get("/app", None::<&()>).await)?;
        Ok(Some(format!("{}[bot]", app["slug"].as_str().context("GitHub does not say what the App is called")?)))
    }

    fn installation(&self, app: AppId) -> Result<&Octocrab> {
        if let Some(installation) = self.installation.get() {
            return Ok(installation);
        }
        let Connection { owner, name, .. } = &self.connection;
        let found =
            self.as_app(app, &self.root, async |crab| crab.apps().get_repository_installation(owner, name).await)?;
        let narrowed = self.root.installation_builder(found.id).repositories(vec![name.clone()]).build()?;
        Ok(self.installation.get_or_init(|| narrowed))
    }

    /// A second token does no harm, so this POST may be repeated.
    fn installation_token(&self, app: AppId) -> Result<SecretString> {
        let min_life = MIN_LIFE.try_into()?;
        self.as_app(app, self.installation(app)?, async |crab| crab.installation_token_with_buffer(min_life).await)
    }

    fn as_app<T>(
        &self,
        app: AppId,
        crab: &Octocrab,
        call: impl AsyncFn(&Octocrab) -> octocrab::Result<T>,
    ) -> Result<T> {
        retry::until_sure(|| self.run(call(crab)))?.map_err(|answer| {
            let Connection { owner, name, .. } = &self.connection;
            let remedy = match answer.status {
                401 => format!("check that the key belongs to App {app}, and this machine's clock"),
                404 => format!("install App {app} on {owner}/{name}"),
                _ => return self.error(&answer),
            };
            Denied(format!("{answer}; {remedy}")).into()
        })
    }

    fn run<T>(&self, call: impl Future<Output = octocrab::Result<T>>) -> Result<Reply<T>> {
        match self.connection.http.block_on(call) {
            Ok(value) => Ok(Ok(value)),
            Err(octocrab::Error::Service { source, .. }) => {
                source.downcast::<Answer>().map(Err).map_err(|other| anyhow!("{other}"))
            }
            Err(octocrab::Error::Json { source, .. }) => Err(anyhow!("{source}").context(UNEXPECTED_FORM)),
            Err(octocrab::Error::Serde { source, .. }) => Err(anyhow!("{source}").context(UNEXPECTED_FORM)),
            Err(error) => Err(error.into()),
        }
    }

    fn once<T>(&self, call: &impl AsyncFn(&Octocrab) -> octocrab::Result<T>) -> Result<Reply<T>> {
        let crab = match &self.connection.login {
            Login::Token(..) => &self.root,
            Login::App(app) => self.installation_token(app.app_id).and_then(|_| self.installation(app.app_id))?,
        };
        self.run(call(crab))
    }

    pub fn error(&self, answer: &Answer) -> anyhow::Error {
        match &self.connection.login {
            Login::Token(_, variable) => answer.error(&format!("the token in {variable}"), PERMISSIONS),
            Login::App(_) => answer.error("the App", PERMISSIONS),
        }
    }

    /// Makes a call that is safe to repeat. The caller judges a refusal.
    pub fn attempt<T>(&self, call: impl AsyncFn(&Octocrab) -> octocrab::Result<T>) -> Result<Reply<T>> {
        retry::until_sure(|| self.once(&call))
    }

    /// Makes a call that is safe to repeat and must succeed.
    pub fn call<T>(&self, call: impl AsyncFn(&Octocrab) -> octocrab::Result<T>) -> Result<T> {
        self.attempt(call)?.map_err(|answer| self.error(&answer))
    }

    /// Makes a call that is not safe to repeat. `find` looks for what it makes.
    pub fn create<T>(
        &self,
        call: impl AsyncFn(&Octocrab) -> octocrab::Result<T>,
        find: impl Fn() -> Result<Option<T>>,
    ) -> Result<T> {
        retry::create(|| self.once(&call), find)?.map_err(|answer| self.error(&answer))
    }

    /// A whole listing. `page` asks for a page by its number.
    pub fn list<T>(&self, page: impl AsyncFn(&Octocrab, u32) -> octocrab::Result<Page<T>>) -> Result<Vec<T>> {
        self.list_from(self.call(async |crab| page(crab, 1).await)?, page)
    }

    /// Not `Octocrab::all_pages`, which starts over after a fault, never ends a listing that loops, and follows a link
    /// to whichever host it names.
    pub fn list_from<T>(
        &self,
        mut current: Page<T>,
        page: impl AsyncFn(&Octocrab, u32) -> octocrab::Result<Page<T>>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        for next in 2..=MAX_PAGES {
            items.append(&mut current.items);
            if current.next.is_none() {
                return Ok(items);
            }
            current = self.call(async |crab| page(crab, next).await)?;
        }
        bail!("a listing of GitHub's has more than {MAX_PAGES} pages")
    }

    /// The data, or GitHub's reason for giving none. Every query and mutation here is safe to repeat.
    pub fn graphql(&self, query: &str, variables: Value) -> Result<Result<Value, String>> {
        let request = json!({"query": query, "variables": variables});
        let outcome = self.call(async |crab| match crab.graphql::<Value>(&request).await {
            Err(octocrab::Error::Graphql { source, .. }) => {
                Ok(Err(Vec::from_iter(source.0.into_iter().map(|error| error.message)).join(": ")))
            }
            other => other.map(Ok),
        })?;
        match outcome {
            Err(reason) if reason.contains("not accessible") => {
                bail!(Denied(format!("GitHub answered {reason}; give the token {PERMISSIONS}")))
            }
            outcome => Ok(outcome),
        }
    }
}

/// Sends one of octocrab's requests to the API at `url`. Anything but a success comes back as the error `Answer`.
async fn forward(
    transport: Arc<Transport>,
    mut url: Url,
    request: Request<OctoBody>,
) -> Result<Response<OctoBody>, BoxError> {
    let (head, body) = request.into_parts();
    let path = format!("{}{}", url.path().trim_end_matches('/'), head.uri.path());
    // Enterprise Server has GraphQL beside the REST API, not under it.
    url.set_path(&path.replace("/api/v3/graphql", "/api/graphql"));
    url.set_query(head.uri.query().filter(|query| !query.is_empty()));
    let authorization = head.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = authorization.and_then(|value| value.strip_prefix("Bearer ")).ok_or("the request has no token")?;
    let body = body.collect().await?.to_bytes();
    let answer =
        transport.send(&head.method, &url, &body, token).await?.into_reply().map_err(|answer| answer as BoxError)?;
    let mut response = Response::new(OctoBody::from(answer.body));
    *response.headers_mut() = answer.headers;
    Ok(response)
}
