//! Repositories and cluster objects of any size. Every app runs in three environments, unless it is crowded.

use std::fmt::Write as _;
use std::io::Write as _;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use jiff::Timestamp;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::Source;

pub const ENVIRONMENTS: [&str; 3] = ["dev", "staging", "prod"];
/// What git has, as CPU and memory.
pub const QUIET: [&str; 2] = ["1", "1Gi"];
/// Cuts, which have git's history read.
pub const BUSY: [&str; 2] = ["250m", "512Mi"];
const YEAR: i64 = 365 * 24 * 3600;

pub struct Fleet {
    scratch: TempDir,
    apps: Vec<String>,
    workloads_per_app: usize,
    environments: &'static [&'static str],
}

/// What a crowded repository has many of, in one file or directory.
#[derive(Clone, Copy)]
pub enum Shape {
    Deployments,
    Applications,
    Releases,
}

impl Fleet {
    pub fn kustomize(apps: usize, workloads_per_app: usize) -> Self {
        let fleet = Self::new(apps, workloads_per_app);
        for app in &fleet.apps {
            let objects = fleet.workloads(app).map(|name| yaml(&deployment(&name, requests(QUIET))));
            fleet.write(&format!("apps/{app}/base/app.yaml"), &Vec::from_iter(objects).join("---\n"));
            fleet.write(&format!("apps/{app}/base/kustomization.yaml"), "resources:\n- app.yaml\n");
            for environment in ENVIRONMENTS {
                fleet.write(&format!("apps/{app}/{environment}/kustomization.yaml"), &overlay(environment, 0));
            }
        }
        fleet.committed()
    }

    pub fn helm(apps: usize) -> Self {
        let fleet = Self::new(apps, 1);
        fleet.write_chart();
        let mut config = "environments:\n".to_owned();
        for environment in ENVIRONMENTS {
            writeln!(config, "  {environment}:\n    apps:").unwrap();
            for app in &fleet.apps {
                let values = format!("values/{app}-{environment}.yaml");
                fleet.write(&values, "replicas: 2\n");
                writeln!(
                    config,
                    "    - {{chart: chart, release: {app}, namespace: {environment}, values: [{values}]}}"
                )
                .unwrap();
            }
        }
        fleet.write(".rightsizer.yaml", &config);
        fleet.committed()
    }

    /// All in prod, each with sizes of its own.
    pub fn crowded(shape: Shape, apps: usize) -> Self {
        let fleet = Self { environments: &["prod"], ..Self::new(apps, 1) };
        let all =
            |object: fn(&str) -> Value| Vec::from_iter(fleet.apps.iter().map(|app| yaml(&object(app)))).join("---\n");
        match shape {
            Shape::Deployments => {
                fleet.write("prod/all.yaml", &all(|app| deployment(&format!("{app}-0"), requests(QUIET))));
                fleet.write("prod/kustomization.yaml", "namespace: prod\nresources: [all.yaml]\n");
            }
            Shape::Applications => fleet.write("argocd/all.yaml", &all(application)),
            Shape::Releases => {
                let files = Vec::from_iter(fleet.apps.iter().map(|app| format!("{app}.yaml")));
                fleet.apps.iter().for_each(|app| fleet.write(&format!("prod/{app}.yaml"), &yaml(&release(app))));
                fleet.write("prod/kustomization.yaml", &yaml(&json!({"namespace": "prod", "resources": files})));
            }
        }
        fleet.write_chart();
        fleet.committed()
    }

    /// Commits to a release beside the others of a crowded directory. It has no workload.
    pub fn add_sibling_history(&self, commits: usize) {
        let own = std::fs::read_to_string(self.repository().join("prod/app0.yaml")).unwrap();
        self.write("empty/Chart.yaml", "apiVersion: v2\nname: empty\nversion: 1.0.0\n");
        for index in 0..commits {
            let mut sibling = release("sibling");
            sibling["spec"]["chart"]["spec"]["chart"] = "./empty".into();
            sibling["spec"]["values"]["replicas"] = index.into();
            self.write("prod/app0.yaml", &format!("{own}---\n{}", yaml(&sibling)));
            self.commit();
        }
    }

    pub fn cache(&self) -> PathBuf {
        self.scratch.path().join("cache")
    }

    pub fn repository(&self) -> PathBuf {
        self.scratch.path().join("repository")
    }

    pub fn deployments(&self) -> Vec<(&str, &str)> {
        self.apps
            .iter()
            .flat_map(|app| self.environments.iter().map(|&environment| (app.as_str(), environment)))
            .collect()
    }

    /// Spreads commits over the last year. Each moves one overlay's image, as a deploy bot would.
    pub fn add_history(&self, commits: usize) {
        let (deployments, start) = (self.deployments(), Timestamp::now().as_second() - YEAR);
        let mut stream = String::new();
        for index in 0..commits {
            let (app, environment) = deployments[index % deployments.len()];
            let (time, text) = (start + YEAR * index as i64 / commits as i64, overlay(environment, index + 1));
            let parent = if index == 0 { "from refs/heads/main^0\n" } else { "" };
            let head = format!(
                "commit refs/heads/main\ncommitter Bot <bot@example.com> {time} +0000\ndata 6\nDeploy\n{parent}"
            );
            writeln!(
                stream,
                "{head}M 644 inline apps/{app}/{environment}/kustomization.yaml\ndata {}\n{text}",
                text.len()
            )
            .unwrap();
        }
        let mut import = self.git().args(["fast-import", "--quiet"]).stdin(Stdio::piped()).spawn().unwrap();
        import.stdin.take().unwrap().write_all(stream.as_bytes()).unwrap();
        assert!(import.wait().unwrap().success());
        assert!(self.git().args(["reset", "-q", "--hard"]).status().unwrap().success());
    }

    pub fn snapshot(&self, target: [&str; 2]) -> Source {
        let file = self.scratch.path().join("cluster.json");
        let items = Vec::from_iter(self.live_names().map(|(name, namespace)| vpa(&name, namespace, target)));
        std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()).unwrap();
        Source::Snapshot(file)
    }

    pub fn live_objects(&self, pods_each: usize) -> Vec<Value> {
        let mut objects = Vec::new();
        for (name, namespace) in self.live_names() {
            let mut workload = deployment(&name, requests(QUIET));
            workload["metadata"]["namespace"] = namespace.into();
            objects.extend((0..pods_each).map(|index| {
                let metadata = json!({"name": format!("{name}-{index}"), "namespace": namespace});
                json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": workload["spec"]["template"]["spec"]})
            }));
            objects.extend([workload, vpa(&name, namespace, QUIET)]);
        }
        objects
    }

    fn write_chart(&self) {
        let template = yaml(&deployment("NAME", "RESOURCES".into()));
        let template =
            template.replace("NAME", "{{ .Release.Name }}-0").replace("RESOURCES", "{{ toJson .Values.resources }}");
        self.write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n");
        self.write("chart/values.yaml", &yaml(&json!({"resources": requests(QUIET)})));
        self.write("chart/templates/app.yaml", &template);
    }

    fn new(apps: usize, workloads_per_app: usize) -> Self {
        let apps = (0..apps).map(|index| format!("app{index}")).collect();
        Self { scratch: TempDir::new().unwrap(), apps, workloads_per_app, environments: &ENVIRONMENTS }
    }

    fn workloads(&self, app: &str) -> impl Iterator<Item = String> {
        (0..self.workloads_per_app).map(move |index| format!("{app}-{index}"))
    }

    pub fn live_names(&self) -> impl Iterator<Item = (String, &str)> {
        self.deployments()
            .into_iter()
            .flat_map(|(app, environment)| self.workloads(app).map(move |name| (name, environment)))
    }

    fn write(&self, file: &str, text: &str) {
        let file = self.repository().join(file);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, text).unwrap();
    }

    fn git(&self) -> Command {
        let mut git = Command::new("git");
        git.current_dir(self.repository()).args(["-c", "user.name=Bench", "-c", "user.email=bench@example.com"]);
        git.args(["-c", "maintenance.auto=false"]);
        git
    }

    fn committed(self) -> Self {
        assert!(self.git().args(["init", "-q", "-b", "main"]).status().unwrap().success());
        self.commit();
        self
    }

    fn commit(&self) {
        for arguments in [&["add", "-A"][..], &["commit", "-q", "-m", "Change the fleet"]] {
            assert!(self.git().args(arguments).status().unwrap().success());
        }
    }
}

fn yaml(value: &Value) -> String {
    serde_yaml::to_string(value).unwrap()
}

fn overlay(environment: &str, tag: usize) -> String {
    format!("namespace: {environment}\nresources:\n- ../base\nimages:\n- name: example.com/app\n  newTag: v{tag}\n")
}

fn requests([cpu, memory]: [&str; 2]) -> Value {
    json!({"requests": {"cpu": cpu, "memory": memory}})
}

fn deployment(name: &str, resources: Value) -> Value {
    let env = Vec::from_iter((0..12).map(|index| json!({"name": format!("SETTING_{index}"), "value": "on"})));
    let container = json!({"name": "app", "image": "example.com/app:v0", "env": env, "resources": resources});
    let template = json!({"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}});
    let spec = json!({"selector": {"matchLabels": {"app": name}}, "template": template});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec})
}

fn application(name: &str) -> Value {
    let helm = json!({"valuesObject": {"resources": requests(QUIET)}});
    let source = json!({"repoURL": "https://git.example.com/gitops.git", "path": "chart", "helm": helm});
    let spec = json!({"destination": {"name": "in-cluster", "namespace": "prod"}, "source": source});
    json!({"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": name}, "spec": spec})
}

fn release(name: &str) -> Value {
    let chart = json!({"chart": "./chart", "sourceRef": {"kind": "GitRepository", "name": "flux-system"}});
    let spec = json!({"chart": {"spec": chart}, "values": {"resources": requests(QUIET)}});
    json!({"apiVersion": "helm.toolkit.fluxcd.io/v2", "kind": "HelmRelease", "metadata": {"name": name}, "spec": spec})
}

fn vpa(name: &str, namespace: &str, target: [&str; 2]) -> Value {
    let target = &requests(target)["requests"];
    let recommendation = json!({"containerName": "app", "target": target, "lowerBound": target, "upperBound": target});
    json!({
        "apiVersion": "autoscaling.k8s.io/v1",
        "kind": "VerticalPodAutoscaler",
        "metadata": {"name": name, "namespace": namespace, "creationTimestamp": "2020-01-01T00:00:00Z"},
        "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}, "updatePolicy": {"updateMode": "Off"}},
        "status": {"recommendation": {"containerRecommendations": [recommendation]}},
    })
}
