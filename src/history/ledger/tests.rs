use super::*;
use crate::git::{Author, Mirror, Remote};
use crate::model::{Code, ContainerPast, Floor, OomKill, PerResource, Quantity, Recommendation, Vpa};

const SOAK: SignedDuration = SignedDuration::from_hours(8 * 24);

fn id(name: &str) -> WorkloadId {
    WorkloadId { namespace: "shop".into(), kind: "Deployment".into(), name: name.into() }
}

/// Days from a start in the future, since a stored ledger is read against the clock.
fn day(number: i64) -> Timestamp {
    "2100-01-01T06:00:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_hours(24 * number)
}

fn cluster(name: &str, millis: i64) -> Cluster {
    let target = Amounts { cpu: Some(Quantity::millis(millis)), memory: None };
    let recommendations = vec![Recommendation { container: "app".into(), target, ..Default::default() }];
    let mut cluster = Cluster { name: Some(name.into()), ..Default::default() };
    let vpa = |name| Vpa { target: id(name), recommendations: recommendations.clone(), ..Default::default() };
    cluster.objects.vpas = vec![vpa("web"), vpa("api")];
    cluster
}

fn past(ledger: &Ledger, clusters: &[&Cluster], name: &str) -> ContainerPast {
    let mut past = Past::default();
    ledger.fill(&mut past, clusters, &[&id(name)]);
    past.containers.remove("app").unwrap_or_default()
}

#[test]
fn a_day_keeps_its_peak_and_old_days_go() {
    let mut ledger = Ledger::default();
    for number in 0..40 {
        ledger.record(&cluster("eu", 300), |_| true, day(number), SOAK);
        ledger.record(&cluster("eu", 100), |_| true, day(number), SOAK);
    }
    let past = past(&ledger, &[&cluster("eu", 1)], "web");
    assert_eq!(past.daily_peaks.len(), 19);
    assert!(past.daily_peaks.values().all(|peak| peak.cpu == Some(Quantity::millis(300))));
    assert_eq!(past.recorded_since, Some(units::date(day(21))));
}

#[test]
fn a_long_pause_starts_the_soak_again() {
    let (mut ledger, eu) = (Ledger::default(), cluster("eu", 100));
    for number in [0, 7] {
        ledger.record(&eu, |_| true, day(number), SOAK);
    }
    ledger.note_pauses(day(14));
    assert_eq!(past(&ledger, &[&eu], "web").recorded_since, Some(units::date(day(0))));
    ledger.note_pauses(day(17));
    assert_eq!(past(&ledger, &[&eu], "web").recorded_since, Some(units::date(day(17))));
}

#[test]
fn the_soak_needs_every_cluster_that_runs_the_workload() {
    let (mut ledger, eu, us) = (Ledger::default(), cluster("eu", 100), cluster("us", 200));
    ledger.record(&eu, |_| true, day(0), SOAK);
    assert_eq!(past(&ledger, &[&eu, &us], "web").recorded_since, None);
    assert_eq!(past(&ledger, &[&eu, &Cluster::default()], "web").recorded_since, Some(units::date(day(0))));
    ledger.record(&us, |_| true, day(3), SOAK);
    assert_eq!(past(&ledger, &[&eu, &us], "web").recorded_since, Some(units::date(day(3))));
}

#[test]
fn the_file_keeps_everything_and_tolerates_new_fields() {
    let mut eu = cluster("e\"u", 100);
    let limit = Some(Quantity::mebibytes(512));
    eu.objects.oom_kills.push(OomKill { owners: vec![id("web")], container: "app".into(), at: day(0), limit });
    let mut book = Book::default();
    book.record(&eu, &|_| true, day(1), SOAK);
    let text = format::write(eu.label(), &book).unwrap().replace("\"days\"", "\"later\":1,\"days\"");
    assert_eq!(format::read(text.as_bytes()), Ok((eu.label().to_owned(), book)));
    assert_eq!(format::read(br#"{"version":2}"#), Err(format::LedgerFault::Newer));
    assert_eq!(format::read(b"{"), Err(format::LedgerFault::Damaged));
}

#[test]
fn version_1_is_read_and_written_as_it_was_released() {
    let released = include_str!("../../../tests/formats/ledger-v1.json");
    let (label, book) = format::read(released.as_bytes()).unwrap();
    assert_eq!(format::write(&label, &book).unwrap(), released);

    let web = past(&Ledger { books: [(label, book)].into() }, &[&cluster("eu", 1)], "web");
    let peak = Amounts { cpu: Some(Quantity::units(2)), memory: Some(Quantity::mebibytes(640)) };
    assert_eq!((web.recorded_since, web.daily_peaks[&units::date(day(1))]), (Some(units::date(day(0))), peak));
    assert_eq!(web.oom_kills, [(day(0), Some(Quantity::mebibytes(512)))]);
}

#[test]
fn shards_that_race_lose_nothing_and_a_repeat_pushes_nothing() {
    let directory = tempfile::tempdir().unwrap();
    let remote = git2::Repository::init_bare(directory.path()).unwrap();
    let mirror = || Mirror::new(Remote::locate(directory.path().to_str().unwrap()).unwrap()).unwrap();
    let eu = cluster("eu", 100);
    // Each clone starts from before the other's push.
    let publish = |name: &str, now| {
        Ledger::publish(&mirror(), &Author::default(), &eu, |id| id.name == name, &Allowances::new(), now, SOAK)
            .unwrap();
        remote.refname_to_id("refs/rightsizer/ledger/eu").unwrap()
    };
    publish("web", day(0));
    let both = publish("api", day(0));
    assert_eq!(publish("web", day(0) + SignedDuration::from_hours(1)), both);
    let ledger = Ledger::local(directory.path());
    assert_eq!(["web", "api"].map(|name| past(&ledger, &[&eu], name).daily_peaks.len()), [1, 1]);
}

#[test]
fn an_allowance_counts_for_three_days_and_until_the_next_run() {
    let cpu = Floor::At { request: Quantity::millis(200), limit: Some(Quantity::units(1)) };
    let allowance = Allowance {
        day: units::date(day(0)),
        replicas: 3,
        floors: PerResource { cpu, memory: Floor::Held(Code::Oom) },
    };
    let mut book = Book::default();
    book.allow(&|_| true, &["web", "api"].map(|name| ((id(name), "app".to_owned()), allowance.clone())).into());
    book.allow(&|it| it.name == "api", &Allowances::new());
    let ledger = |text: &str| Ledger { books: [format::read(text.as_bytes()).unwrap()].into() };
    let text = format::write("eu", &book).unwrap();
    let allowed = |text: &str, name, number| ledger(text).allowances("eu", &id(name), day(number)).remove("app");
    assert_eq!([2, 3].map(|number| allowed(&text, "web", number)), [Some(allowance), None]);
    assert_eq!(allowed(&text, "api", 0), None);
    assert_eq!([8, 9].map(|number| ledger(&text).has_seen("eu", &id("web"), day(number))), [true, false]);

    let later = allowed(&text.replace("\"oom\"", "\"new-rule\""), "web", 0).unwrap();
    assert_eq!(later.floors.memory, Floor::Held(Code::UnreadCluster));
}
