use super::body::{Body, Job};
use super::section::{Row, Section};
use crate::forge::{self, EnvVariables, ForgeOptions, MAX_BODY_BYTES};
use crate::git::Remote;
use crate::lifecycle::{Ask, Tick, Ticks};
use crate::plan::Scope;
use crate::report::code;
use crate::support::forge::TestForge;

fn job(cluster: &str, shard: &str, environments: &[&str]) -> Job {
    let environments = environments.iter().map(|name| (*name).to_owned()).collect();
    Job::new([cluster.to_owned()].into(), &Scope { environments, shard: shard.parse().ok(), ..Scope::default() }, None)
}

fn tick(name: &str) -> Tick {
    Tick { ask: Ask::Open, branch: format!("rightsizer/prod/{name}") }
}

fn waiting(names: &[&str]) -> Section {
    let rows = names.iter().map(|name| Row { text: code(name), tick: Some(tick(name)) }).collect();
    Section { heading: "Waiting", rows, ..Section::default() }
}

fn write(body: &str, job: &Job, sections: &[Section]) -> String {
    Body::parse(body).with(job, sections, &Ticks::default())
}

#[test]
fn each_job_keeps_its_part_and_reads_only_its_own_ticks() {
    let (eu, us) = (job("eu", "", &[]), job("us", "", &[]));
    let body = write(&write("", &eu, &[waiting(&["a", "b"])]), &us, &[waiting(&["c"])]);
    assert_eq!(write(&body, &eu, &[waiting(&["a", "b"])]), body);
    let ticked = body.replace("[ ]", "[X]").replace("- [X] `a`", "* [x] `a`");
    assert_eq!(Body::parse(&ticked).ticks(&eu), Ticks([tick("a"), tick("b")].into()));

    // `b` was ticked during the run.
    let after = Body::parse(&Body::parse(&ticked).with(&eu, &[waiting(&["a", "b"])], &Ticks([tick("a")].into())));
    assert_eq!((after.ticks(&eu), after.ticks(&us)), (Ticks([tick("b")].into()), Ticks([tick("c")].into())));
}

#[test]
fn the_part_that_needs_a_person_comes_first() {
    for (calm, pressing) in [("eu", "us"), ("us", "eu")] {
        let body = write("", &job(pressing, "", &[]), &[Section { is_pressing: true, ..waiting(&["first"]) }]);
        let body = write(&body, &job(calm, "", &[]), &[waiting(&["second"])]);
        assert!(body.find("first").unwrap() < body.find("second").unwrap());
    }
}

#[test]
fn a_part_that_no_job_keeps_any_more_is_dropped() {
    let jobs = [("eu", "0/2", &[][..]), ("eu", "1/2", &[]), ("us", "", &[]), ("eu", "0/2", &["prod"])];
    let body = jobs.iter().fold(String::new(), |body, (a, b, c)| write(&body, &job(a, b, c), &[waiting(&["a"])]));
    let parts = |job: Job| write(&body, &job, &[]).matches("## For").count();
    assert_eq!(
        [parts(job("eu", "0/2", &["prod"])), parts(job("eu", "0/2", &[])), parts(job("eu", "0/3", &[]))],
        [4, 3, 2]
    );
}

#[test]
fn thousands_of_apps_fit_however_many_jobs_there_are_and_it_comes_to_rest() {
    let names = Vec::from_iter((0..3000).map(|at| format!("{}-{at}", "long".repeat(15))));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let last = Section { heading: "Freed", summary: "The end.".into(), ..Section::default() };
    let sections = [Section { is_pressing: true, ..waiting(&names) }, waiting(&names), last];
    for count in [1, 12] {
        let round = |body: String| {
            (0..count).fold(body, |body, index| {
                let body = write(&body, &job("eu", &format!("{index}/{count}"), &[]), &sections);
                assert!(body.len() <= MAX_BODY_BYTES);
                body
            })
        };
        let body = round(round(String::new()));
        assert!(body.matches("The end.").count() == count && body.contains(" more\n"));
        assert_eq!(round(body.clone()), body);
    }
}

#[test]
fn a_name_can_forge_neither_a_tick_nor_a_part() {
    let name = "a\n- [x] b <!-- rightsizer box open rightsizer/prod/b -->\n<!-- rightsizer part a all 1 0 calm -->";
    let own = job(name, "", &[]);
    let body = write("", &own, &[waiting(&[name])]);
    assert_eq!((Body::parse(&body).ticks(&own), body.matches("<!--").count()), (Ticks::default(), 2));
}

#[test]
fn an_edit_that_another_job_undoes_is_made_again() {
    let server = TestForge::github();
    let options = ForgeOptions { forge: Some("github".into()), api_url: Some(server.flags()[3].to_owned()) };
    let variables = EnvVariables::of([("RIGHTSIZER_TOKEN", &*server.token)]);
    let forge = forge::connect(&Remote::parse(&server.git_url).unwrap(), &options, &variables).unwrap().unwrap();
    let (eu, us) = (job("eu", "", &[]), job("us", "", &[]));
    let before = write(&write("", &eu, &[waiting(&["a"])]), &us, &[waiting(&["b"])]).replace("[ ] `a`", "[x] `a`");
    let number = forge.create_issue(super::TITLE, &before).unwrap().number;

    // The other job read the issue before this one wrote it.
    let mut late = Some(write(&before, &us, &[waiting(&["c"])]));
    let wait = || late.take().into_iter().for_each(|text| forge.update_issue(number, &text).unwrap());
    super::save(&*forge, &eu, &[waiting(&["d"])], &Ticks([tick("a")].into()), wait).unwrap();
    let (_, _, body) = server.issues().remove(0);
    assert_eq!(["`a`", "`b`", "`c`", "`d`"].map(|name| body.contains(name)), [false, false, true, true], "{body}");
}
