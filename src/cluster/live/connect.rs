//! Makes a client from the kubeconfig or the pod's account, with errors that quote no credential.

use std::env;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::{Client, Config};

use super::api::{ApiClient, describe};
use crate::model::BadInput;

const TIMEOUT_VARIABLE: &str = "RIGHTSIZER_CLUSTER_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

pub fn context_names() -> Result<Vec<String>> {
    Ok(kubeconfig()?.contexts.into_iter().map(|context| context.name).collect())
}

pub async fn connect(context: Option<&str>) -> Result<ApiClient> {
    let timeout = timeout()?;
    let mut config = config(context).await?;
    // kube's own retries go on for minutes.
    config.default_retry = false;
    let url = &config.cluster_url;
    let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
    let server = format!("{}{port}", url.host().unwrap_or_default());
    let url = url.to_string();
    let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone());

    // Building the client runs the credential plugin, which may wait for a person if there is one.
    let building = tokio::task::spawn_blocking(|| Client::try_from(config));
    let patience = if std::io::stdin().is_terminal() { Duration::MAX } else { timeout };
    let advice = || match &plugin {
        Some(plugin) => format!("cannot log in with the kubeconfig's plugin `{plugin}`; check that it runs by itself"),
        None => "cannot use the cluster's credentials; check them with `kubectl version`".to_owned(),
    };
    let built = tokio::time::timeout(patience, building).await.map_err(|_| anyhow!("no answer in {timeout:?}"));
    let client = built.with_context(advice)??.map_err(|error| anyhow!(describe(&error))).with_context(advice)?;
    Ok(ApiClient { client, url, server, timeout })
}

fn timeout() -> Result<Duration> {
    let Some(text) = env::var(TIMEOUT_VARIABLE).ok().filter(|text| !text.is_empty()) else {
        return Ok(DEFAULT_TIMEOUT);
    };
    let duration = text.parse::<jiff::SignedDuration>().ok().filter(|duration| duration.is_positive());
    let bad = || BadInput(format!("{TIMEOUT_VARIABLE} is `{text}`; write a duration like 90s or 5m"));
    Ok(duration.ok_or_else(bad)?.unsigned_abs())
}

async fn config(context: Option<&str>) -> Result<Config> {
    let kubeconfig = kubeconfig()?;
    let names: Vec<&str> = kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let current = kubeconfig.current_context.as_deref().filter(|name| !name.is_empty());
    let name = match context.or(current) {
        Some(name) if names.contains(&name) => name.to_owned(),
        None if env::var_os("KUBERNETES_SERVICE_HOST").is_some() => {
            return Config::incluster().context("cannot use the pod's service account; is its token mounted?");
        }
        _ if names.is_empty() => bail!(BadInput(
            "there is no kubeconfig; set KUBECONFIG, pass `--snapshot FILE`, or try `rightsizer demo`".to_owned()
        )),
        missing => bail!(BadInput(format!(
            "the kubeconfig has no {}; pick one of these with `--context`: {}",
            missing.map_or("current context".to_owned(), |name| format!("context `{name}`")),
            names.join(", ")
        ))),
    };
    let options = KubeConfigOptions { context: Some(name), ..KubeConfigOptions::default() };
    Config::from_custom_kubeconfig(kubeconfig, &options).await.map_err(|error| anyhow!("in the kubeconfig: {error}"))
}

/// The merged kubeconfig. As in kubectl, a file that does not exist counts as empty.
fn kubeconfig() -> Result<Kubeconfig> {
    let paths: Vec<PathBuf> = match env::var_os("KUBECONFIG").filter(|paths| !paths.is_empty()) {
        Some(paths) => env::split_paths(&paths).collect(),
        None => env::home_dir().map(|home| home.join(".kube").join("config")).into_iter().collect(),
    };
    paths.iter().filter(|path| path.exists()).try_fold(Kubeconfig::default(), |merged, path| {
        Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(|error| {
            let cause = match error {
                // The parser's message quotes the lines around the fault, tokens included.
                KubeconfigError::Parse(error) => match error.location() {
                    Some(location) => format!("line {} is not valid in a kubeconfig", location.line()),
                    None => "it is not a valid kubeconfig".to_owned(),
                },
                other => other.to_string(),
            };
            BadInput(format!("{}: {cause}; check it with `kubectl config view`", path.display())).into()
        })
    })
}
