//! A real Prometheus, filled with made-up series in the shape of cAdvisor's and kube-state-metrics'.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::server::{self, Home};

const DAY: i64 = 86_400;
/// The fewest scrapes that a rate over five minutes works with.
const SCRAPE: i64 = 150;
const DAYS_PER_ROLLOUT: i64 = 9;

/// A Deployment of one pod with the container `app`.
#[derive(Clone)]
pub struct Recorded {
    pub namespace: String,
    pub name: String,
    /// The value of the label `cluster`.
    pub cluster: &'static str,
    pub days: i64,
    /// Millicores and MiB, from the number of scrapes ago.
    pub usage: fn(i64) -> (i64, i64),
    /// The share of its periods. With none, it has no such series.
    pub throttled: Option<f64>,
    pub has_owners: bool,
}

impl Recorded {
    pub const SCRAPES_PER_DAY: i64 = DAY / SCRAPE;

    pub fn new(namespace: &str, name: &str, days: i64, usage: fn(i64) -> (i64, i64)) -> Self {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Self { namespace, name, cluster: "eu", days, usage, throttled: None, has_owners: true }
    }

    /// One pod's samples. `generation` counts rollouts back from `end`.
    fn write(&self, out: &mut impl Write, generation: i64, end: i64) {
        let Self { namespace, name, cluster, usage, .. } = self;
        let last = generation * DAYS_PER_ROLLOUT * Self::SCRAPES_PER_DAY;
        let first = ((generation + 1) * DAYS_PER_ROLLOUT).min(self.days) * Self::SCRAPES_PER_DAY;
        let mut series = |metric: &str, labels: &str, every: usize, value: &mut dyn FnMut(i64) -> f64| {
            let head = format!(r#"{metric}{{cluster="{cluster}",namespace="{namespace}",{labels}}}"#);
            for ago in (last..first).rev().step_by(every) {
                writeln!(out, "{head} {} {}", value(ago), end - ago * SCRAPE).unwrap();
            }
        };
        let (set, pod) = (format!("{name}-g{generation}"), format!(r#"pod="{name}-g{generation}-x""#));
        if self.has_owners {
            let of_set = format!(r#"replicaset="{set}",owner_kind="Deployment",owner_name="{name}""#);
            series("kube_replicaset_owner", &of_set, 24, &mut |_| 1.0);
            series("kube_pod_owner", &format!(r#"{pod},owner_kind="ReplicaSet",owner_name="{set}""#), 24, &mut |_| 1.0);
        }
        let (container, mut seconds) = (format!(r#"{pod},container="app""#), 0.0);
        series("container_cpu_usage_seconds_total", &container, 1, &mut |ago| {
            seconds += (usage(ago).0 * SCRAPE) as f64 / 1000.0;
            seconds
        });
        series("container_memory_working_set_bytes", &container, 1, &mut |ago| (usage(ago).1 << 20) as f64);
        if let Some(share) = self.throttled {
            let counters =
                [("container_cpu_cfs_periods_total", 1.0), ("container_cpu_cfs_throttled_periods_total", share)];
            for (metric, share) in counters {
                series(metric, &container, 1, &mut |ago| ((first - ago) * SCRAPE * 10) as f64 * share);
            }
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Prometheus {
    port: u16,
}

impl Prometheus {
    /// The history ends now.
    pub fn start(home: &Home, workloads: &[Recorded]) -> Self {
        let (end, text) =
            (jiff::Timestamp::now().as_second() / SCRAPE * SCRAPE - 7, home.directory.join("samples.txt"));
        let days = workloads.iter().map(|it| it.days).max().unwrap();
        // promtool reads its whole input again for each block, so each gets a file of its own.
        for generation in (0..).take_while(|generation| generation * DAYS_PER_ROLLOUT < days) {
            let mut out = BufWriter::new(File::create(&text).unwrap());
            workloads.iter().for_each(|workload| workload.write(&mut out, generation, end));
            writeln!(out, "# EOF").unwrap();
            drop(out);
            let mut fill = home.command("promtool");
            fill.args([
                "tsdb",
                "create-blocks-from",
                "openmetrics",
                "--max-block-duration=40000h",
                "samples.txt",
                "data",
            ]);
            let filled = fill.output().unwrap();
            assert!(filled.status.success(), "{}", String::from_utf8_lossy(&filled.stderr));
        }
        std::fs::remove_file(text).unwrap();
        std::fs::write(home.directory.join("prometheus.yml"), "{}\n").unwrap();
        let [port] = server::ports();
        home.start(&[format!(
            "prometheus --config.file=prometheus.yml --web.listen-address=127.0.0.1:{port} --storage.tsdb.path=data \
             --storage.tsdb.retention.time=1y --storage.tsdb.max-block-duration=2h"
        )]);
        let (server, deadline) = (Self { port }, Instant::now() + Duration::from_secs(120));
        while !server.call("GET", "/-/ready", "").is_ok_and(|(status, _)| status == 200) {
            assert!(Instant::now() < deadline, "Prometheus does not start; see {}/log", home.directory.display());
            std::thread::sleep(Duration::from_millis(100));
        }
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// The status and the body of the answer.
    pub fn call(&self, method: &str, path: &str, form: &str) -> std::io::Result<(u16, String)> {
        let (mut stream, mut answer) = (TcpStream::connect(("127.0.0.1", self.port))?, String::new());
        let headers = format!("Content-Type: application/x-www-form-urlencoded\r\nContent-Length: {}", form.len());
        stream.write_all(format!("{method} {path} HTTP/1.0\r\n{headers}\r\n\r\n{form}").as_bytes())?;
        stream.read_to_string(&mut answer)?;
        let (head, body) = answer.split_once("\r\n\r\n").ok_or(std::io::ErrorKind::UnexpectedEof)?;
        Ok((head.split(' ').nth(1).unwrap().parse().unwrap(), body.to_owned()))
    }
}
