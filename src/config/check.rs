//! What the types cannot say: values that make no sense, and keys that contradict each other.

use super::scalars::Amount;
use super::{AppEntry, Config, Environment, LoadRestrictor, Percent, PolicyLayer, Problem, nearest};
use crate::model::{Quantity, RepoPath, Resource};
use crate::yaml::Place;

type Checked = Result<(), Problem>;

pub(super) fn check(config: &Config) -> Checked {
    let top = || (Place::root(0).field("policy"), &config.policy);
    policy(&[top()])?;
    for (name, environment) in &config.environments {
        let place = environment_place(name);
        require(!name.trim().is_empty(), place.clone(), "an environment needs a name")?;
        chain(config, name, "inherit", |environment| environment.inherit.as_deref())?;
        chain(config, name, "after", |environment| environment.after.as_deref())?;
        let own = || (place.fields(&["policy"]), &environment.policy);
        policy(&[top(), own()])?;
        let selector = if environment.paths.is_empty() { "namespaces" } else { "paths" };
        let message = "an environment that lists its `apps` selects no others; remove one of the two";
        require(environment.apps.is_empty() || !environment.is_narrowed(), place.field(selector), message)?;
        for (index, entry) in environment.roots.iter().enumerate() {
            app(entry, &place.field("roots").index(index))?;
        }
        for (index, entry) in environment.apps.iter().enumerate() {
            let place = place.fields(&["apps"]).index(index);
            app(entry, &place)?;
            policy(&[top(), own(), (place.fields(&["policy"]), &entry.policy)])?;
        }
    }
    for (index, host) in config.remote_hosts.iter().enumerate() {
        let place = Place::root(0).field("remoteHosts").index(index);
        require(!host.is_empty() && !host.contains('/'), place, "write the host's name alone, like github.com")?;
    }
    super::kinds::check(&config.kinds).map_err(|(place, message)| Problem::new(place, message))?;
    let leaves_time = config.render_timeout().is_none_or(|span| !span.is_zero());
    require(leaves_time, Place::root(0).field("renderTimeout"), "a render needs at least 1s")?;
    for (name, path) in config.pull_requests.templates.named() {
        inside(path, Place::root(0).fields(&["pullRequests", "templates", name]))?;
    }
    if let Some(prices) = &config.prices {
        for (key, price) in [("perCoreMonth", prices.per_core_month), ("perGiBMonth", prices.per_gib_month)] {
            require(price >= 0.0, Place::root(0).fields(&["prices", key]), "a price cannot be negative")?;
        }
    }
    Ok(())
}

fn environment_place(name: &str) -> Place {
    Place::root(0).fields(&["environments", name])
}

fn require(holds: bool, place: Place, message: &str) -> Checked {
    if holds { Ok(()) } else { Err(Problem::new(place, message)) }
}

fn inside(path: &str, place: Place) -> Checked {
    let message = format!("`{path}` leaves the repository; write a path from the repository's root");
    require(RepoPath::new(path).is_some(), place, &message)
}

/// Follows a key that names another environment.
fn chain(config: &Config, start: &str, key: &'static str, next: fn(&Environment) -> Option<&str>) -> Checked {
    let place = |name: &str| environment_place(name).fields(&[key]);
    let mut chain = vec![start];
    let mut child = start;
    while let Some(parent) = config.environments.get(child).and_then(next) {
        if !config.environments.contains_key(parent) {
            let others = config.environments.keys().map(String::as_str).filter(|name| *name != child);
            let problem = |hint: &str| Problem::new(place(child), format!("there is no environment `{parent}`{hint}"));
            return Err(match nearest(parent, others) {
                Some(name) => problem(&format!("; did you mean `{name}`?")).against(environment_place(name)),
                None => problem("; add it under `environments`, where `{}` will do for its settings"),
            });
        }
        let repeats = chain.contains(&parent);
        chain.push(parent);
        if repeats {
            let verb = if key == "inherit" { "inherit" } else { "wait" };
            let message = format!("environments {verb} in a circle ({}); remove one `{key}`", chain.join(" -> "));
            let problem = Problem::new(place(child), message);
            return Err(if parent == child { problem } else { problem.against(place(parent)) });
        }
        child = parent;
    }
    Ok(())
}

fn app(entry: &AppEntry, place: &Place) -> Checked {
    let key = |name| place.fields(&[name]);
    let exclude = |keys: &[(&'static str, bool)], kind: &'static str| match keys.iter().find(|(_, is_set)| *is_set) {
        Some((name, _)) => {
            Err(Problem::new(key(name), format!("an app with `{kind}` cannot have `{name}`")).against(key(kind)))
        }
        None => Ok(()),
    };
    if let Some(path) = &entry.path {
        let chart_keys = [
            ("chart", entry.chart.is_some()),
            ("repository", entry.repository.is_some()),
            ("version", entry.version.is_some()),
            ("release", entry.release.is_some()),
            ("values", !entry.values.is_empty()),
        ];
        exclude(&chart_keys, "path")?;
        globset::Glob::new(path).map_err(|error| Problem::new(key("path"), error.to_string()))?;
        return inside(path, key("path"));
    }
    let chart = entry.chart.as_ref().ok_or_else(|| Problem::new(place.clone(), "an app needs `path` or `chart`"))?;
    let unrestricted = entry.load_restrictor == LoadRestrictor::None;
    exclude(&[("loadRestrictor", unrestricted), ("enableHelm", entry.enable_helm)], "chart")?;
    match &entry.repository {
        Some(url) => {
            let is_url = ["https://", "http://", "oci://"].iter().any(|scheme| url.starts_with(scheme));
            require(is_url, key("repository"), "write the URL of the chart's repository, with https:// or oci://")?;
        }
        None => {
            require(!chart.contains("://"), key("chart"), "write the chart's name here, and its URL in `repository`")?;
            require(entry.version.is_none(), key("version"), "only a chart from a `repository` has a `version`")?;
            inside(chart, key("chart"))?;
        }
    }
    entry.values.iter().enumerate().try_for_each(|(index, file)| inside(file, key("values").index(index)))
}

/// Checks the last layer by itself, and then against those above it.
fn policy(layers: &[(Place, &PolicyLayer)]) -> Checked {
    for resource in Resource::ALL {
        if let Some((place, layer)) = layers.last() {
            amounts(layer, resource, place)?;
        }
        let name = resource.name();
        let winner = |keys: [&str; 2], read: &dyn Fn(&PolicyLayer) -> Option<Amount>| {
            layers.iter().rev().find_map(|(place, layer)| Some((place.fields(&keys), read(layer)?.0)))
        };
        let Some((min_place, min)) = winner([name, "min"], &|layer| layer.resource(resource).min) else { continue };
        let ceilings = [
            ("max", winner([name, "max"], &|layer| layer.resource(resource).max)),
            ("maxPod", winner(["maxPod", name], &|layer| layer.max_pod.of(resource))),
        ];
        for (key, ceiling) in ceilings {
            if let Some((max_place, max)) = ceiling.filter(|(_, max)| min > *max) {
                let message = format!("min {} is above {key} {}", min.canonical(resource), max.canonical(resource));
                return Err(Problem::new(min_place, message).against(max_place));
            }
        }
    }
    Ok(())
}

fn amounts(layer: &PolicyLayer, resource: Resource, place: &Place) -> Checked {
    let (name, rules) = (resource.name(), layer.resource(resource));
    let written = [
        ([name, "minDelta"], rules.min_delta, true),
        ([name, "min"], rules.min, true),
        (["recommenderFloor", name], layer.recommender_floor.of(resource), true),
        ([name, "roundTo"], rules.round_to, false),
        ([name, "max"], rules.max, false),
        (["maxPod", name], layer.max_pod.of(resource), false),
    ];
    for (keys, amount, may_be_zero) in written {
        let Some(Amount(amount)) = amount else { continue };
        require(may_be_zero || amount > Quantity::ZERO, place.fields(&keys), "it must be above zero")?;
        // `512m` and `4096` are what people write for mebibytes, and a maximum of so few bytes would cut every request.
        let least =
            if matches!(keys, [_, "minDelta" | "roundTo"]) { Quantity::units(1024) } else { Quantity::mebibytes(1) };
        let lacks_its_unit = resource == Resource::Memory && amount > Quantity::ZERO && amount < least;
        let message = format!("that is only {} bytes; write memory like 512Mi or 2Gi", amount.as_f64());
        require(!lacks_its_unit, place.fields(&keys), &message)?;
    }
    let is_a_share = rules.max_decrease.is_none_or(|share| share <= Percent::whole(100));
    require(is_a_share, place.fields(&[name, "maxDecrease"]), "a cut cannot be more than 100%")
}
