//! Findings: why something was held, moved or skipped. `docs/reference/findings.md` explains each code.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Location, Resource, WorkloadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

macro_rules! codes {
    ($($variant:ident $name:literal $severity:ident,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Code {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Code {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            /// The severity of a finding that sets none of its own.
            pub fn severity(self) -> Severity {
                match self {
                    $(Self::$variant => Severity::$severity,)*
                }
            }
        }
    };
}

codes! {
    // Observing and locating.
    NoData "no-data" Info,
    NoVpa "no-vpa" Info,
    Unreadable "unreadable" Warning,
    UnreadCluster "unread-cluster" Warning,
    NotInGit "not-in-git" Info,
    Ambiguous "ambiguous" Warning,
    Ignored "ignored" Info,
    Unsupported "unsupported" Info,
    Unwritable "unwritable" Warning,
    RemoteHost "remote-host" Warning,
    SecretValues "secret-values" Warning,
    RenderFailed "render-failed" Error,
    UnusedConfig "unused-config" Warning,
    // Sizing.
    Placeholder "placeholder" Info,
    NotControlled "not-controlled" Info,
    PolicyDrift "policy-drift" Warning,
    NoRecommendation "no-recommendation" Info,
    Young "young" Info,
    Stale "stale" Warning,
    AtFloor "at-floor" Info,
    Capped "capped" Info,
    Inherited "inherited" Info,
    Hpa "hpa" Info,
    Operator "operator" Info,
    WithinBounds "within-bounds" Info,
    Cooldown "cooldown" Info,
    Soaking "soaking" Info,
    LiveDrift "live-drift" Warning,
    Oom "oom" Warning,
    Crashing "crashing" Warning,
    Throttled "throttled" Warning,
    ShortLived "short-lived" Info,
    Heap "heap" Info,
    SmallChange "small-change" Info,
    Guaranteed "guaranteed" Info,
    EqualLimit "equal-limit" Info,
    AtLimit "at-limit" Info,
    QosChange "qos-change" Warning,
    VpaOverrides "vpa-overrides" Info,
    Quota "quota" Warning,
    Leak "leak" Warning,
    UndoesRaise "undoes-raise" Warning,
    Caution "caution" Warning,
    // After a merge.
    Regressed "regressed" Warning,
    NotDeployed "not-deployed" Warning,
    WaitingOn "waiting-on" Info,
    // Writing.
    Shared "shared" Info,
    NoSetting "no-setting" Warning,
    Overridden "overridden" Warning,
    Unverified "unverified" Warning,
    // Publishing.
    Refused "refused" Info,
    Deferred "deferred" Info,
    // Review.
    Invalid "invalid" Error,
    StaleOverlay "stale-overlay" Error,
    BelowUsage "below-usage" Error,
    Unsized "unsized" Warning,
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub environment: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub app: Option<String>,
    #[serde(flatten)]
    pub workload: Option<WorkloadId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resource: Option<Resource>,
    #[serde(flatten)]
    pub location: Option<Location>,
    /// Plain text: the cause, and what to do. It holds no rendered value but names and quantities.
    pub message: String,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: code.severity(),
            environment: None,
            app: None,
            workload: None,
            container: None,
            resource: None,
            location: None,
            message: message.into(),
        }
    }

    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    pub fn environment(self, environment: &str) -> Self {
        Self { environment: Some(environment.to_owned()), ..self }
    }

    pub fn app(self, app: &str) -> Self {
        Self { app: Some(app.to_owned()), ..self }
    }

    pub fn workload(self, workload: &WorkloadId) -> Self {
        Self { workload: Some(workload.clone()), ..self }
    }

    pub fn container(self, container: &str) -> Self {
        Self { container: Some(container.to_owned()), ..self }
    }

    pub fn resource(self, resource: Resource) -> Self {
        Self { resource: Some(resource), ..self }
    }

    pub fn at(self, location: Location) -> Self {
        Self { location: Some(location), ..self }
    }
}
