//! Sends one query: the token, timeouts, bounded retries, and what each failure means.

use std::io::{self, BufReader, Cursor, Read};
use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use reqwest::{Response, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Runtime;

use super::answer::{QueryAnswer, TimeSeries};
use super::flags::PrometheusServer;
use crate::inert;

const TOKEN: &str = "RIGHTSIZER_PROMETHEUS_TOKEN";
const TOKEN_FILE: &str = "RIGHTSIZER_PROMETHEUS_TOKEN_FILE";
const ATTEMPTS: u32 = 3;
/// A longer wait for a rate limit is left to the next run.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const CHECK_URL: &str = "give the server's address without `/graph` or `/api/v1`, since `/api/v1/query` is added to it";
const NARROW: &str = "read less with `--namespace`";

pub struct QueryClient<'a> {
    server: &'a PrometheusServer,
    token: Option<SecretString>,
    client: reqwest::Client,
    runtime: Runtime,
    /// What the first answer that may lack samples said of that.
    pub incomplete: OnceLock<String>,
}

/// Times are in seconds. Without a range, it is an instant query.
pub struct Query {
    pub expression: String,
    pub end: i64,
    /// The first point and the step.
    pub range: Option<(i64, i64)>,
}

impl<'a> QueryClient<'a> {
    pub fn new(server: &'a PrometheusServer) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build()?;
        let client = reqwest::Client::builder()
            .user_agent(concat!("rightsizer/", env!("CARGO_PKG_VERSION")))
            .default_headers(server.headers.clone())
            .connect_timeout(Duration::from_secs(10))
            .timeout(server.timeout)
            // The token and the headers go to the given address and to no other.
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .context("cannot set up TLS; install CA certificates, or name a bundle in SSL_CERT_FILE")?;
        Ok(Self { server, token: token()?, client, runtime, incomplete: OnceLock::new() })
    }

    pub fn ask(&self, query: &Query) -> Result<Vec<TimeSeries>> {
        let response = self.send(query)?;
        let status = response.status();
        let body = ResponseBody { runtime: &self.runtime, response, chunk: Cursor::default() };
        let answer = serde_json::from_reader::<_, QueryAnswer>(BufReader::with_capacity(1 << 16, body));
        let answer = match (status.as_u16(), answer) {
            (200, Ok(answer)) if answer.status == "success" => answer,
            (200, Err(error)) if error.is_io() => bail!("its answer broke off: {error}"),
            (200, Err(_)) => bail!("its answer is not that of the query API, or is cut short; {CHECK_URL}"),
            (300..=399, _) => bail!("it answers {status}, and no redirect is followed; give the final address"),
            (401 | 403, _) => bail!("it answers {status}; set {TOKEN}, or a tenant's `--prometheus-header`"),
            (404 | 405, _) => bail!("it answers {status}; {CHECK_URL}"),
            (429, _) => bail!("it answers {status}; run less often, or {NARROW}"),
            (_, Ok(answer)) => {
                bail!("a query fails with \"{}\"; if it is too large, {NARROW}", self.quote(&answer.error))
            }
            (_, Err(_)) => bail!("it answers {status}; check the server and any proxy before it"),
        };
        let warning = answer.warnings.iter().flatten().next().map(|it| format!("it warns \"{}\"", self.quote(it)));
        if let Some(words) = warning.or(answer.is_partial.then(|| "it marks its answer as partial".to_owned())) {
            self.incomplete.get_or_init(|| words);
        }
        let expected = if query.range.is_some() { "matrix" } else { "vector" };
        let data = answer.data.filter(|data| data.result_type == expected);
        Ok(data.ok_or_else(|| anyhow!("its answer has no {expected}; {CHECK_URL}"))?.result)
    }

    /// Tries again after a rate limit, or an error that may pass.
    fn send(&self, query: &Query) -> Result<Response> {
        let mut attempt = 0;
        loop {
            attempt += 1;
            let sent = self.runtime.block_on(async { self.request(query).send().await });
            let pause = Duration::from_millis(500) * attempt;
            let wait = match &sent {
                Ok(response) => is_passing(response.status()).then(|| retry_after(response).unwrap_or(pause)),
                Err(error) => (!error.is_timeout()).then_some(pause),
            };
            match wait.filter(|wait| attempt < ATTEMPTS && *wait <= LONGEST_WAIT) {
                Some(wait) => std::thread::sleep(wait),
                None => return sent.map_err(|error| anyhow!(cause(error))),
            }
        }
    }

    fn request(&self, Query { expression, end, range }: &Query) -> reqwest::RequestBuilder {
        tracing::debug!("{}: {expression} at {end}", self.server);
        let mut url = self.server.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", "v1", if range.is_some() { "query_range" } else { "query" }]);
        }
        let mut form = url::form_urlencoded::Serializer::new(String::new());
        form.append_pair("query", expression);
        let times =
            range.map_or(vec![("time", *end)], |(start, step)| vec![("start", start), ("end", *end), ("step", step)]);
        form.extend_pairs(times.into_iter().map(|(name, seconds)| (name, seconds.to_string())));
        let request = self.client.post(url).header(header::CONTENT_TYPE, "application/x-www-form-urlencoded");
        match &self.token {
            Some(token) => request.bearer_auth(token.expose_secret()).body(form.finish()),
            None => request.body(form.finish()),
        }
    }

    /// The server's words reach logs and pull requests, and some servers quote what they were sent.
    fn quote(&self, words: &str) -> String {
        let headers = self.server.headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
        let secrets = self.token.iter().map(|token| token.expose_secret()).chain(self.server.url.password());
        let secrets = secrets.chain(headers).filter(|secret| !secret.is_empty());
        let masked = secrets.fold(words.to_owned(), |words, secret| words.replace(secret, "***"));
        inert::line(&masked).chars().take(200).collect()
    }
}

/// Read for each run, since a token in a file may have been rotated.
fn token() -> Result<Option<SecretString>> {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    let token = match (variable(TOKEN), variable(TOKEN_FILE)) {
        (Some(token), _) => token,
        (None, Some(file)) => {
            std::fs::read_to_string(&file).with_context(|| format!("cannot read {TOKEN_FILE}, {file}"))?
        }
        (None, None) => return Ok(None),
    };
    let token = token.trim_start_matches('\u{feff}').trim();
    if token.is_empty() || !token.chars().all(|c| c.is_ascii_graphic()) {
        bail!("the token must be one word; check {TOKEN} or {TOKEN_FILE}");
    }
    Ok(Some(token.to_owned().into()))
}

fn is_passing(status: StatusCode) -> bool {
    matches!(status.as_u16(), 429 | 502..=504)
}

fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(header::RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// The layers above the cause repeat the URL.
fn cause(error: reqwest::Error) -> String {
    match error.is_timeout() && !error.is_connect() {
        true => format!("a query takes too long; raise `--prometheus-timeout`, or {NARROW}"),
        false => format!("{}; check the address", anyhow::Error::new(error.without_url()).root_cause()),
    }
}

/// Lets an answer be parsed as it arrives. Its text is twice the size of what it holds.
struct ResponseBody<'a> {
    runtime: &'a Runtime,
    response: Response,
    chunk: Cursor<Vec<u8>>,
}

impl Read for ResponseBody<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            let next = self.runtime.block_on(self.response.chunk()).map_err(|error| io::Error::other(cause(error)))?;
            let Some(bytes) = next else { return Ok(0) };
            self.chunk = Cursor::new(bytes.into());
        }
        self.chunk.read(buffer)
    }
}
