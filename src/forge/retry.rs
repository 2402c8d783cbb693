//! When to try a request again, and after how long. Pure.

use std::time::Duration;

use jiff::Timestamp;

use super::http::Reply;

/// How often one request is sent at most.
pub const ATTEMPTS: u32 = 4;

/// A longer wait is left to the next run.
pub const LONGEST_WAIT: Duration = Duration::from_secs(180);

/// The pause after a server's error or a lost connection: half a second, then one, then two.
pub fn backoff(attempt: u32) -> Duration {
    Duration::from_millis(500 << attempt)
}

/// How long to wait, if this reply is a rate limit. Any other 403 is a missing permission.
///
/// The order is GitHub's: `retry-after`, then the reset of an empty quota, then a minute that doubles.
pub fn rate_limit(reply: &Reply, attempt: u32, now: Timestamp) -> Option<Duration> {
    if reply.status != 403 && reply.status != 429 {
        return None;
    }
    let number = |name| reply.header(name)?.parse::<u64>().ok();
    if let Some(seconds) = number("retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    if let (Some(0), Some(reset)) = (number("x-ratelimit-remaining"), number("x-ratelimit-reset")) {
        // At least a second, in case our clock is ahead.
        return Some(Duration::from_secs(reset.saturating_sub(now.as_second().unsigned_abs()).max(1)));
    }
    (reply.status == 429 || reply.says("rate limit")).then(|| Duration::from_secs(60 << attempt))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn wait(status: u16, headers: &[(&'static str, &str)], message: &str, attempt: u32) -> Option<u64> {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap())).collect();
        let reply = Reply { status, headers, body: format!(r#"{{"message": "{message}"}}"#).into() };
        rate_limit(&reply, attempt, Timestamp::from_second(1000).unwrap()).map(|wait| wait.as_secs())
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
