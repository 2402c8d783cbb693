//! `rightsizer backtest`.

use serde_json::Value;

use super::{EU, prometheus, repo};
use crate::harness::{Run, hours_ago};

fn day(ago: i64) -> String {
    hours_ago(24 * ago)[..10].to_owned()
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn it_cuts_after_a_week_and_raises_only_once_use_has_grown() {
    let (url, repo) = (prometheus().url(), repo(&["growing", "unknown"]));
    let backtest = |more: &[&str]| {
        Run::of(repo.command(&["backtest", "--prometheus", &url, "--from", &day(19)]).args(EU).args(more))
    };
    let page = repo.beside("backtest.html");
    let report = backtest(&["-o", "json", "--html", page.to_str().unwrap()]).exits(0).json();
    let [container] = &report["containers"].as_array().unwrap()[..] else { panic!("{report}") };
    let steps = container["steps"].as_array().unwrap();
    let sizes = |step: &Value| format!("{}/{}", step["cpu"], step["memory"]).replace('"', "");
    let at = |index: usize| steps[index]["at"].as_str().unwrap()[..10].to_owned();
    assert_eq!((sizes(&steps[0]), at(0)), ("4/8Gi".into(), day(19)));
    assert_eq!(sizes(&steps[1]), "220m/628Mi");
    assert!((day(13)..=day(11)).contains(&at(1)) && (day(6)..=day(4)).contains(&at(2)), "{steps:?}");
    assert!(sizes(steps.last().unwrap()).starts_with("920m/"), "{steps:?}");
    assert_eq!(report["pullRequests"].as_array().unwrap().len(), steps.len() - 1);
    let (git, ours) = (&report["totals"]["git"], &report["totals"]["rightsizer"]);
    assert_eq!((&git["cores"], &git["cpuOverPercent"]), (&4.0.into(), &0.0.into()));
    assert!(ours["cores"].as_f64() < Some(2.5) && ours["cpuOverPercent"].as_f64() > Some(5.0), "{ours}");

    let page = std::fs::read_to_string(page).unwrap();
    assert!(
        page.contains("growing, app") && page.contains("class=\"bot\"") && !page.contains("://") && repo.is_clean()
    );
    // What came later changes no earlier step.
    let early = backtest(&["-o", "json", "--to", &day(8)]).exits(0).json();
    assert_eq!(early["containers"][0]["steps"].as_array().unwrap()[..], steps[..2]);
    backtest(&["-o", "markdown"]).exits(0).says(&["| Cores reserved | 4.00 |"]);
    let elsewhere = repo.run(&["backtest", "--prometheus", &url, "--prometheus-selector", "cluster='us'"]);
    elsewhere.exits(1).says(&["no container in the repository has history"]);
}

#[test]
#[ignore = "needs prometheus; run scripts/test"]
fn flaggers_target_is_scored_by_its_primary() {
    let (url, repo) = (prometheus().url(), repo(&["web"]));
    let canary = "apiVersion: flagger.app/v1beta1\nkind: Canary\nmetadata: {name: web, namespace: prod}\n\
                  spec: {targetRef: {kind: Deployment, name: web}}\n";
    repo.write("apps/web/app.yaml", &format!("{canary}---\n{}", repo.read("apps/web/app.yaml")));
    let flags = ["--prometheus-selector", "cluster='flagger'", "--from", &day(2), "-o", "json"];
    let report = repo.run(&[&["backtest", "--prometheus", &url], &flags[..]].concat()).exits(0).json();
    assert_eq!((&report["containers"][0]["name"], &report["totals"]["git"]["cores"]), (&"web".into(), &4.0.into()));
}

#[test]
fn bad_usage_is_named_before_any_query() {
    let repo = repo(&["web"]);
    repo.run(&["backtest"]).exits(2).says(&["--prometheus URL"]);
    let cases = [(day(3), day(5), "must be before"), (day(3), day(-2), "in the future"), (day(400), day(1), "at most")];
    for (from, to, words) in cases {
        repo.run(&["backtest", "--prometheus", "unused", "--from", &from, "--to", &to]).exits(2).says(&[words]);
    }
}
