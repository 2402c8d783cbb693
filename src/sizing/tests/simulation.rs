//! Six simulated weeks of workloads under the HPA's own formula, each with and without sizing. The method and the figures
//! are in `docs/reference/autoscaled.md`.

use std::f64::consts::TAU;

use fastrand::Rng;

use super::*;

const WORKLOADS: u64 = 200;
const DAYS: usize = 42;
const SAMPLES: usize = 48;
/// The days that the recommender looks back on, and that pass before the first decision.
const WINDOW: usize = 8;
const TOLERANCE: f64 = 0.1;

#[derive(Clone, Copy)]
struct Hpa {
    target: f64,
    min: f64,
    max: f64,
    replicas: f64,
}

impl Hpa {
    fn wants(&self, load: f64, request: f64) -> f64 {
        let ratio = (load / (self.replicas * request) * 100.0).floor() / self.target;
        if (ratio - 1.0).abs() <= TOLERANCE + 1e-9 { self.replicas } else { (self.replicas * ratio).ceil() }
    }

    /// Lets it come to rest, and says whether it still wants more than its maximum.
    fn serve(&mut self, load: f64, request: f64) -> bool {
        (0..3).for_each(|_| self.replicas = self.wants(load, request).clamp(self.min, self.max));
        self.wants(load, request) > self.max
    }
}

#[derive(Default)]
struct Run {
    cuts: usize,
    rises: usize,
    /// After a cut, it needed more than its maximum at a time when it would not have without the cut.
    overran: bool,
    /// The cores that were requested over the last week, without sizing and with it.
    reserved: [f64; 2],
}

/// `noise` is how far a day's level may be from the usual one.
fn run(seed: u64, noise: f64) -> Run {
    let mut rng = Rng::with_seed(seed);
    let first = [0.25, 0.5, 1.0, 2.0, 4.0][rng.usize(..5)];
    let (target, min) = (rng.u32(10..=17) * 5, rng.u32(1..=4));
    let max = min * [2, 3, 5, 10][rng.usize(..4)];
    // From a twentieth of what the fewest replicas are meant to carry, to five times as much.
    let level = f64::from(min * target) / 100.0 * first * 0.05 * 100_f64.powf(rng.f64());
    let (swing, weekend, spike, spike_at) =
        (0.8 * rng.f64(), 0.5 + 0.5 * rng.f64(), 8_f64.powf(rng.f64()), rng.usize(..SAMPLES));

    let mut hpa = Hpa { target: target.into(), min: min.into(), max: max.into(), replicas: min.into() };
    let (mut untouched, mut request, mut run) = (hpa, first, Run::default());
    let (mut usage, mut scaled) = (Vec::new(), now());
    let cores = |amount: f64| Quantity::millis((amount * 1000.0).ceil() as i64);
    let mut scene = scene(&format!("{first}/1Gi"), "1/1Gi").hpa(target, max);
    for day in 0..DAYS {
        let today = level * (1.0 + noise * (2.0 * rng.f64() - 1.0)) * if day % 7 >= 5 { weekend } else { 1.0 };
        scene.mode.now = now() + days(day as i64 + 1);
        for sample in 0..SAMPLES {
            let curve = 1.0 + swing * (TAU * sample as f64 / SAMPLES as f64).sin();
            let (load, before) = (today * curve * if sample == spike_at { spike } else { 1.0 }, hpa.replicas);
            let (was_short, is_short) = (untouched.serve(load, first), hpa.serve(load, request));
            run.overran |= is_short && !was_short;
            scaled = if hpa.replicas == before { scaled } else { scene.mode.now };
            usage.push(load / hpa.replicas);
            if day + 7 >= DAYS {
                run.reserved = [run.reserved[0] + untouched.replicas * first, run.reserved[1] + hpa.replicas * request];
            }
        }
        let Some(start) = usage.len().checked_sub(WINDOW * SAMPLES) else { continue };
        let mut recent = usage[start..].to_vec();
        recent.sort_by(f64::total_cmp);
        let estimate = |percentile: usize| Some(cores((recent[recent.len() * percentile / 100] * 1.15).max(0.025)));
        let live = &mut scene.clusters[0].objects;
        let figures = &mut live.vpas[0].recommendations[0];
        (figures.lower_bound.cpu, figures.target.cpu, figures.upper_bound.cpu) =
            (estimate(50), estimate(90), estimate(95));
        figures.uncapped_target = figures.target;
        let replicas = hpa.replicas as u32;
        live.scalers[0].min_replicas = Some(min);
        live.scalers[0].status =
            Some(ScalerStatus { is_active: true, replicas, desired_replicas: replicas, steady_since: Some(scaled) });

        let decisions = scene.decide();
        let new = decisions[0].containers[0].new.requests.cpu.unwrap().as_f64();
        run.cuts += usize::from(new < request);
        run.rises += usize::from(new > request);
        (scene, request) = (scene.after(&decisions), new);
    }
    run
}

#[test]
fn a_cut_under_an_hpa_leaves_room_for_the_same_load() {
    let page = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/docs/reference/autoscaled.md")).unwrap();
    let mut rows = Vec::new();
    for (name, noise) in [("The same every week", 0.0), ("Each day up to 20% higher or lower", 0.2)] {
        let runs: Vec<Run> = (0..WORKLOADS).into_par_iter().map(|seed| run(seed, noise)).collect();
        let count = |is: fn(&Run) -> bool| runs.iter().filter(|it| is(it)).count();
        let (cut, overran, swung) =
            (count(|it| it.cuts > 0), count(|it| it.overran), count(|it| it.cuts > 0 && it.rises > 0));
        let freed = |counts: fn(&&Run) -> bool| {
            let total = |side: usize| runs.iter().filter(counts).map(|it| it.reserved[side]).sum::<f64>();
            100.0 * (1.0 - total(1) / total(0))
        };
        let (of_cut, of_all, raised) = (freed(|it| it.cuts > 0), freed(|_| true), count(|it| it.rises > 0));
        rows.push(format!("| {name} | {cut} | {raised} | {of_cut:.0}% | {of_all:.0}% | {overran} | {swung} |"));
        assert!(cut > 20 && swung == 0 && (overran == 0 || noise > 0.0), "{rows:#?}");
    }
    assert!(rows.iter().all(|row| page.contains(row)), "the docs should have:\n{}", rows.join("\n"));
}
