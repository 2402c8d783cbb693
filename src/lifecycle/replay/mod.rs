//! Ninety simulated days of fifty workloads, under rightsizer and under two simpler bots. The method and the figures
//! are in `docs/internals/replay.md`.

mod bot;
mod load;
mod recommender;

use fastrand::Rng;
use rayon::prelude::*;

use self::bot::Bot;
use self::load::{Load, SAMPLES_PER_DAY, Shape, between};
use self::recommender::Recommender;
use crate::config::Policy;
use crate::model::{PerResource, Quantity, Resource};

const SEED: u64 = 1;
const WORKLOADS: usize = 50;
const DAYS: i32 = 90;
/// VPA has run for this long before the first day.
const WARM_UP_DAYS: i32 = 14;
/// From this day on, a workload whose need does not change counts as settled.
const SETTLED_FROM: i32 = 30;

type Requests = PerResource<Quantity>;

#[derive(Clone, Copy)]
struct Advice {
    target: Requests,
    upper_bound: Requests,
}

/// One workload's days.
struct Story {
    shape: Shape,
    first_requests: Requests,
    /// What VPA says at the start of each day, and the 95th percentile of that day's use.
    days: Vec<(Advice, Requests)>,
}

trait Strategy {
    /// Changes the requests, and gives the workload of each pull request.
    fn run(&mut self, day: i32, advice: &[Advice], requests: &mut [Requests]) -> Vec<usize>;
}

/// Writes the target of each resource that differs from its request, by at least this many per cent.
struct CopyTarget(i128);

impl Strategy for CopyTarget {
    fn run(&mut self, _: i32, advice: &[Advice], requests: &mut [Requests]) -> Vec<usize> {
        let mut write = |at: &usize| {
            let before = requests[*at];
            for resource in Resource::ALL {
                let (request, target) = (before[resource], advice[*at].target[resource]);
                if (target - request).nanos().abs() * 100 >= request.nanos() * self.0 {
                    requests[*at][resource] = target;
                }
            }
            requests[*at] != before
        };
        (0..advice.len()).filter(&mut write).collect()
    }
}

/// In whole millicores and bytes, as VPA reports.
fn quantities(each: impl Fn(Resource) -> f64) -> Requests {
    PerResource {
        cpu: Quantity::millis((each(Resource::Cpu) * 1e3) as i64),
        memory: Quantity::units(each(Resource::Memory) as i64),
    }
}

fn story(at: usize, seed: u64) -> Story {
    let (shape, mut rng) = (Shape::ALL[at % Shape::ALL.len()], Rng::with_seed(seed * 1000 + at as u64));
    let guess = PerResource::from_fn(|_| between(&mut rng, 0.8, 4.0));
    let mut load = Load::new(shape, rng);
    let first_requests = quantities(|resource| load.base[resource] * guess[resource]);
    let mut vpa = PerResource::from_fn(Recommender::new);
    let live_a_day = |day| {
        let advice =
            Advice { target: quantities(|r| vpa[r].target()), upper_bound: quantities(|r| vpa[r].upper_bound()) };
        let busy = PerResource::from_fn(|resource| {
            let mut samples = load.day(day, resource);
            vpa[resource].observe(&samples);
            *samples.select_nth_unstable_by(SAMPLES_PER_DAY * 95 / 100, f64::total_cmp).1
        });
        (advice, quantities(|resource| busy[resource]))
    };
    let mut days: Vec<_> = (-WARM_UP_DAYS..DAYS).map(live_a_day).collect();
    Story { shape, first_requests, days: days.split_off(WARM_UP_DAYS as usize) }
}

/// What one strategy did for one workload.
#[derive(Clone, Default)]
struct Tally {
    pull_requests: u32,
    pull_requests_when_settled: u32,
    under_requested_days: u32,
    /// Cores and bytes, averaged over the days.
    requested: PerResource<f64>,
}

fn replay(stories: &[Story], mut strategy: impl Strategy) -> Vec<Tally> {
    let mut requests: Vec<Requests> = stories.iter().map(|story| story.first_requests).collect();
    let mut tallies = vec![Tally::default(); stories.len()];
    for day in 0..DAYS {
        let (advice, used): (Vec<_>, Vec<_>) = stories.iter().map(|story| story.days[day as usize]).unzip();
        for at in strategy.run(day, &advice, &mut requests) {
            tallies[at].pull_requests += 1;
            tallies[at].pull_requests_when_settled += u32::from(day >= SETTLED_FROM);
        }
        for ((tally, requests), used) in tallies.iter_mut().zip(&requests).zip(used) {
            tally.under_requested_days += u32::from(Resource::ALL.iter().any(|&r| used[r] > requests[r]));
            tally.requested = PerResource::from_fn(|r| tally.requested[r] + requests[r].as_f64() / f64::from(DAYS));
        }
    }
    tallies
}

/// The rows of the page's two tables.
fn rows(seed: u64) -> Vec<String> {
    let stories: Vec<Story> = (0..WORKLOADS).into_par_iter().map(|at| story(at, seed)).collect();
    let results = [
        ("the target, every day", replay(&stories, CopyTarget(0))),
        ("the target, when it has moved by 15%", replay(&stories, CopyTarget(15))),
        ("rightsizer", replay(&stories, Bot::new(Policy::default()))),
    ];
    let sum = |tallies: &[Tally], shapes: &[Shape], of: fn(&Tally) -> f64| -> f64 {
        stories.iter().zip(tallies).filter(|(story, _)| shapes.contains(&story.shape)).map(|(_, tally)| of(tally)).sum()
    };
    let counts = |tallies: &[Tally], shapes: &[Shape]| {
        (
            sum(tallies, shapes, |tally| tally.pull_requests.into()),
            sum(tallies, shapes, |tally| tally.under_requested_days.into()),
        )
    };
    let totals = results.iter().map(|(name, tallies)| {
        let settled = [Shape::Steady, Shape::WeeklyPeak];
        let months = sum(tallies, &settled, |_| f64::from(DAYS - SETTLED_FROM) / 30.0);
        let monthly = sum(tallies, &settled, |tally| tally.pull_requests_when_settled.into()) / months;
        let cores = sum(tallies, &Shape::ALL, |tally| tally.requested.cpu);
        let gibibytes = sum(tallies, &Shape::ALL, |tally| tally.requested.memory) / f64::from(1 << 30);
        let (pull_requests, under) = counts(tallies, &Shape::ALL);
        format!("| {name} | {pull_requests} | {under} | {monthly:.2} | {cores:.1} | {gibibytes:.1} |")
    });
    let by_shape = Shape::ALL.map(|shape| {
        let cells = results
            .iter()
            .map(|(_, tallies)| counts(tallies, &[shape]))
            .map(|(opened, under)| format!("{opened} / {under}"));
        format!("| {} | {} |", shape.name(), cells.collect::<Vec<_>>().join(" | "))
    });
    totals.chain(by_shape).collect()
}

#[test]
fn the_page_has_the_figures_of_the_replay() {
    let (page, rows) = (include_str!("../../../docs/internals/replay.md"), rows(SEED));
    println!("{}", rows.join("\n"));
    assert!(rows.iter().all(|row| page.lines().any(|line| line == row)), "replay.md needs the rows above");
}
