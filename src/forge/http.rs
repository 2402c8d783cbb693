//! Sends one request to a forge: timeouts, proxies, redirects and rate limits.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use reqwest::{Method, header};
use tokio::sync::Mutex;
use tokio::time::sleep;
use tracing::{debug, info};
use url::Url;

use super::answer::{ATTEMPTS, Answer};

pub const PAGE_SIZE: u8 = 100;
/// Ends a listing that never does.
pub const MAX_PAGES: u32 = 2000;
const MAX_REDIRECTS: usize = 3;
/// A longer wait for a rate limit is left to the next run.
const LONGEST_WAIT: Duration = Duration::from_secs(180);

pub struct Http {
    root: Url,
    runtime: tokio::runtime::Runtime,
    pub transport: Arc<Transport>,
}

pub struct Transport {
    client: reqwest::Client,
    write_gap: Duration,
    /// Held for the whole of a request, since forges ask for one at a time.
    pace: Mutex<Pace>,
}

#[derive(Default)]
struct Pace {
    last_write: Option<Instant>,
    /// The end of a rate limit that was too long to wait for. Calling on regardless risks a ban.
    limited_until: Option<Timestamp>,
}

impl Http {
    pub fn new(root: Url, write_gap: Duration) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        // reqwest reads HTTPS_PROXY and NO_PROXY. It would follow a 301 with a GET, and so lose a write.
        let client = reqwest::Client::builder()
            .user_agent(concat!("rightsizer/", env!("CARGO_PKG_VERSION")))
            .connect_timeout(Duration::from_secs(10))
            .timeout(Duration::from_secs(60))
            .redirect(reqwest::redirect::Policy::none())
            .build()
            .context("cannot set up TLS; install CA certificates, or name a bundle in SSL_CERT_FILE")?;
        Ok(Self { root, runtime, transport: Arc::new(Transport { client, write_gap, pace: Mutex::default() }) })
    }

    /// The URL of these path segments, each of which may hold any character.
    pub fn url(&self, segments: &[&str]) -> Url {
        let mut url = self.root.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        url
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }
}

impl Transport {
    /// Repeats the request only after a rate limit, which says that it had no effect, and how long to wait.
    pub async fn send(&self, method: &Method, url: &Url, body: &[u8], token: &str) -> Result<Answer> {
        let mut pace = self.pace.lock().await;
        let host = url.host_str().unwrap_or_default();
        let mut waits = 0;
        loop {
            if let Some(until) = pace.limited_until.filter(|until| *until > Timestamp::now()) {
                bail!("{host} limits this token's requests until {until:.0}; a run after that finishes the job");
            }
            if method != Method::GET {
                sleep(pace.last_write.map_or(Duration::ZERO, |last| self.write_gap.saturating_sub(last.elapsed())))
                    .await;
                pace.last_write = Some(Instant::now());
            }
            let answer = self.follow(method, url, body, token).await;
            let now = Timestamp::now();
            let Some(wait) = rate_limit(&answer, waits, now) else { return Ok(answer) };
            waits += 1;
            if wait > LONGEST_WAIT || waits >= ATTEMPTS {
                pace.limited_until = Some(now.checked_add(wait.max(LONGEST_WAIT)).unwrap_or(Timestamp::MAX));
            } else {
                info!("{host} limits this token's requests; waiting {} s", wait.as_secs());
                sleep(wait).await;
            }
        }
    }

    /// Follows a renamed repository, but takes the token to no other server.
    async fn follow(&self, method: &Method, url: &Url, body: &[u8], token: &str) -> Answer {
        let mut answer = self.exchange(method, url, body, token).await;
        for _ in 0..MAX_REDIRECTS {
            let location = answer.header("location").filter(|_| matches!(answer.status, 301 | 307 | 308));
            match location.and_then(|location| url.join(location).ok()) {
                Some(moved) if moved.origin() == url.origin() => {
                    answer = self.exchange(method, &moved, body, token).await
                }
                _ => break,
            }
        }
        // Some forges and proxies quote the token that they refuse, and a refusal's words reach the log.
        if answer.status >= 300 {
            answer.body = answer.body.replace(token, "***");
        }
        answer
    }

    async fn exchange(&self, method: &Method, url: &Url, body: &[u8], token: &str) -> Answer {
        let message = (self.client.request(method.clone(), url.clone()).bearer_auth(token))
            .header(header::ACCEPT, "application/json")
            .header(header::CONTENT_TYPE, "application/json")
            .body(body.to_vec());
        let exchange = async {
            let response = message.send().await?;
            anyhow::Ok((response.status().as_u16(), response.headers().clone(), response.text().await?))
        };
        // The layers above the cause repeat the URL.
        let (status, headers, body) =
            exchange.await.unwrap_or_else(|error| (0, header::HeaderMap::new(), error.root_cause().to_string()));
        debug!("{method} {url}: {}", if status == 0 { "no answer".to_owned() } else { status.to_string() });
        Answer { request: format!("{method} {}", &url[..url::Position::AfterPath]), status, headers, body }
    }
}

/// How long to wait, if this answer is a rate limit. Any other 403 is a missing permission.
///
/// The order is GitHub's: `retry-after`, then the reset of an empty quota, then a minute that doubles.
fn rate_limit(answer: &Answer, waits: usize, now: Timestamp) -> Option<Duration> {
    let number = |name| answer.header(name)?.parse::<u64>().ok();
    let reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
    // At least a second, in case our clock is ahead.
    let until_reset = reset.map(|reset| reset.saturating_sub(now.as_second().unsigned_abs()).max(1));
    let unstated = || (answer.status == 429 || answer.says("rate limit")).then(|| 60 << waits);
    let seconds =
        matches!(answer.status, 403 | 429).then(|| number("retry-after").or(until_reset).or_else(unstated))?;
    seconds.map(Duration::from_secs)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], message: &str, attempt: usize) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let answer = Answer { status, headers, body: format!(r#"{{"message": "{message}"}}"#), ..Answer::default() };
        rate_limit(&answer, attempt, Timestamp::from_second(1000).unwrap()).map(|wait| wait.as_secs())
    }

    #[test]
    fn retry_after_comes_before_the_reset_time() {
        let headers = [("retry-after", "7"), ("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1030")];
        assert_eq!(wait(403, &headers, "", 0), Some(7));
        assert_eq!(wait(403, &headers[1..], "", 0), Some(30));
        assert_eq!(wait(429, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "900")], "", 0), Some(1));
    }

    #[test]
    fn a_limit_without_headers_waits_a_minute_and_doubles() {
        assert_eq!(wait(403, &[], "You have exceeded a secondary rate limit", 0), Some(60));
        assert_eq!(wait(429, &[], "", 1), Some(120));
    }

    #[test]
    fn a_missing_permission_is_no_limit() {
        let headers = [("x-ratelimit-remaining", "4999"), ("x-ratelimit-reset", "1030")];
        assert_eq!(wait(403, &headers, "Resource not accessible by integration", 0), None);
        assert_eq!(wait(200, &[("x-ratelimit-remaining", "0"), ("x-ratelimit-reset", "1030")], "", 0), None);
    }
}
