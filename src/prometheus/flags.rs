//! Which server has a cluster's history, and what is sent to it. None of this ever comes from the config.

use std::collections::BTreeSet;
use std::fmt;
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::SignedDuration;
use regex::Regex;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::{Position, Url};

use crate::model::BadInput;

const MATCHER: &str = r#"\s*[a-zA-Z_][a-zA-Z0-9_]*\s*(=|!=|=~|!~)\s*("([^"\\]|\\.)*"|'([^'\\]|\\.)*')\s*"#;

#[derive(Clone, Default, clap::Args)]
pub struct PrometheusFlags {
    /// Size from the usage history at this address; repeatable. A bearer token is RIGHTSIZER_PROMETHEUS_TOKEN, or in
    /// the file RIGHTSIZER_PROMETHEUS_TOKEN_FILE
    #[arg(long = "prometheus", value_name = "[CLUSTER=]URL", env = "RIGHTSIZER_PROMETHEUS", hide_env_values = true)]
    prometheus: Vec<String>,

    /// Only the series of a shared server that have these labels, such as 'cluster="eu"'; repeatable
    #[arg(long = "prometheus-selector", value_name = "[CLUSTER=]MATCHERS")]
    prometheus_selectors: Vec<String>,

    /// Add a header to each query, such as 'X-Scope-OrgID: shop'; repeatable
    #[arg(long = "prometheus-header", value_name = "HEADER")]
    prometheus_headers: Vec<String>,

    /// Give up on a query that takes longer
    #[arg(long, value_name = "DURATION", default_value = "130s")]
    prometheus_timeout: SignedDuration,
}

/// An address or a header may hold a secret.
impl fmt::Debug for PrometheusFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PrometheusFlags").finish_non_exhaustive()
    }
}

/// Where one cluster's history is.
pub struct PrometheusServer {
    pub(super) url: Url,
    /// Label matchers for every query.
    pub(super) matchers: Vec<String>,
    pub(super) headers: HeaderMap,
    pub(super) timeout: Duration,
}

impl fmt::Display for PrometheusServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let address = &self.url[Position::BeforeHost..Position::AfterPath];
        write!(f, "Prometheus at {}://{}", self.url.scheme(), address.trim_end_matches('/'))
    }
}

/// A flag's value, with the cluster that it is for if it names one.
type Labelled<'a, T> = (Option<&'a str>, T);

impl PrometheusFlags {
    pub fn is_given(&self) -> bool {
        self.prometheus.iter().any(|given| !given.trim().is_empty())
    }

    /// The clusters that have a server, for a command that reads no cluster. `unnamed` is for one that no flag names.
    pub fn clusters(&self, unnamed: Option<&str>) -> Result<Vec<Option<String>>> {
        let (urls, selectors) = (self.urls()?, self.selectors()?);
        let mut names: BTreeSet<_> = urls.iter().filter_map(|(name, _)| *name).map(Some).collect();
        if urls.iter().any(|(name, _)| name.is_none()) {
            let shared =
                Vec::from_iter(selectors.iter().map(|it| it.0).filter(|it| it.is_some() && !names.contains(it)));
            names.extend(if shared.is_empty() { vec![unnamed] } else { shared });
        }
        Ok(names.into_iter().map(|name| name.map(str::to_owned)).collect())
    }

    /// The server of each of the clusters that a run reads.
    pub fn servers(&self, clusters: &[Option<String>]) -> Result<Vec<Option<PrometheusServer>>> {
        let (urls, selectors, headers) = (self.urls()?, self.selectors()?, self.headers()?);
        if urls.is_empty() && !(selectors.is_empty() && headers.is_empty()) {
            bail!(BadInput("a selector or header for Prometheus needs its address; add `--prometheus URL`".to_owned()));
        }
        let is_read = |name: &&str| clusters.iter().any(|cluster| cluster.as_deref() == Some(*name));
        for name in urls.iter().filter_map(|(name, _)| *name).filter(|name| !is_read(name)) {
            tracing::warn!("`--prometheus {name}=URL` is not used, as no cluster of this run is called `{name}`");
        }
        let shares = |name: Option<&str>| !urls.iter().any(|(label, _)| label.is_some() && *label == name);
        let sharing = clusters.iter().filter(|name| shares(name.as_deref())).count();
        let server = |name: &Option<String>| {
            let name = name.as_deref();
            let wanted = name.filter(|_| !shares(name));
            let Some((_, url)) = urls.iter().find(|(label, _)| *label == wanted) else { return Ok(None) };
            // One cluster's use would otherwise pass for another's.
            let is_narrowed = selectors.iter().any(|(label, _)| label.is_some() && *label == name);
            if wanted.is_none() && !is_narrowed && (sharing > 1 || selectors.iter().any(|(label, _)| label.is_some())) {
                bail!(BadInput(format!(
                    "it is not clear which series are those of cluster `{0}`; give `--prometheus {0}=URL`, or for a \
                     shared server `--prometheus-selector '{0}=LABEL=\"VALUE\"'`",
                    name.unwrap_or("NAME")
                )));
            }
            let own = selectors.iter().filter(|(label, _)| label.is_none() || *label == name);
            Ok(Some(PrometheusServer {
                url: url.clone(),
                matchers: own.map(|(_, matchers)| (*matchers).to_owned()).collect(),
                headers: headers.clone(),
                timeout: self.prometheus_timeout.unsigned_abs(),
            }))
        };
        clusters.iter().map(server).collect()
    }

    /// The variable may hold several, with spaces between them.
    fn urls(&self) -> Result<Vec<Labelled<'_, Url>>> {
        let mut urls: Vec<Labelled<Url>> = Vec::new();
        for given in self.prometheus.iter().flat_map(|given| given.split_whitespace()) {
            let labelled = given.split_once('=').filter(|(name, _)| !name.contains("://"));
            let (name, address) = labelled.map_or((None, given), |(name, address)| (Some(name), address));
            // It may hold a password, so it is not repeated.
            let Some(url) = Url::parse(address).ok().filter(|url| matches!(url.scheme(), "http" | "https")) else {
                bail!(BadInput("`--prometheus` takes a URL such as http://prometheus:9090, or CLUSTER=URL".to_owned()));
            };
            if urls.iter().any(|(other, _)| *other == name) {
                bail!(BadInput("a cluster has one Prometheus; give each as `--prometheus CLUSTER=URL`".to_owned()));
            }
            urls.push((name, url));
        }
        Ok(urls)
    }

    fn selectors(&self) -> Result<Vec<Labelled<'_, &str>>> {
        let mut selectors = Vec::new();
        for given in self.prometheus_selectors.iter().filter(|given| !given.trim().is_empty()) {
            let pattern = Regex::new(&format!("^{MATCHER}(,{MATCHER})*$"))?;
            let labelled = given.split_once('=').map(|(name, rest)| (Some(name), bare(rest)));
            let mut readings = [Some((None, bare(given))), labelled].into_iter().flatten();
            let Some(selector) = readings.find(|(_, matchers)| pattern.is_match(matchers)) else {
                bail!(BadInput(format!(
                    "--prometheus-selector {given}: write label matchers with their quotes, such as 'cluster=\"eu\"'"
                )));
            };
            selectors.push(selector);
        }
        Ok(selectors)
    }

    fn headers(&self) -> Result<HeaderMap> {
        let parse = |given: &str| {
            let (name, value) = given.split_once(':')?;
            let mut value = HeaderValue::from_str(value.trim()).ok()?;
            value.set_sensitive(true);
            Some((HeaderName::from_bytes(name.trim().as_bytes()).ok()?, value))
        };
        let given = self.prometheus_headers.iter().filter(|given| !given.trim().is_empty());
        let headers: Option<HeaderMap> = given.map(|given| parse(given)).collect();
        Ok(headers.ok_or_else(|| BadInput("write each `--prometheus-header` as 'Name: value'".to_owned()))?)
    }
}

/// Without the braces that PromQL has around matchers.
fn bare(matchers: &str) -> &str {
    let matchers = matchers.trim();
    matchers.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(matchers)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn servers(urls: &[&str], selectors: &[&str], clusters: &[&str]) -> Result<Vec<String>> {
        let strings = |items: &[&str]| items.iter().map(|it| it.to_string()).collect();
        let flags = PrometheusFlags {
            prometheus: strings(urls),
            prometheus_selectors: strings(selectors),
            ..Default::default()
        };
        let clusters = Vec::from_iter(clusters.iter().map(|it| Some(it.to_string())));
        let show = |it: PrometheusServer| format!("{it} {}", it.matchers.join(",")).replace("Prometheus at ", "");
        Ok(flags.servers(&clusters)?.into_iter().map(|it| it.map(show).unwrap_or_default()).collect())
    }

    #[test]
    fn each_cluster_gets_its_own_server_or_its_own_part_of_one() {
        let own = servers(&["eu=http://a:secret@eu/p?key=secret us=https://us"], &[], &["eu", "us", "lab"]);
        assert_eq!(own.unwrap(), ["http://eu/p ", "https://us ", ""]);
        let shared = servers(&["http://all"], &["eu=c=\"eu\"", "us={c='us'}", "a=~\"b,c\""], &["eu", "us"]);
        assert_eq!(shared.unwrap(), ["http://all c=\"eu\",a=~\"b,c\"", "http://all c='us',a=~\"b,c\""]);
    }

    #[test]
    fn what_is_unclear_is_bad_usage() {
        let cases: [(&[&str], &[&str], &[&str]); 7] = [
            (&["http://all"], &[], &["eu", "us"]),
            (&["http://all"], &["ue=c=\"eu\""], &["eu"]),
            (&["http://a", "http://b"], &[], &["eu"]),
            (&["prometheus:9090"], &[], &["eu"]),
            (&["http://a"], &["cluster=eu"], &["eu"]),
            (&["http://a"], &["a=\"b\"} or up{a=\"b\""], &["eu"]),
            (&[""], &["a=\"b\""], &["eu"]),
        ];
        for (urls, selectors, clusters) in cases {
            assert!(servers(urls, selectors, clusters).unwrap_err().is::<BadInput>(), "{urls:?} {selectors:?}");
        }
    }
}
