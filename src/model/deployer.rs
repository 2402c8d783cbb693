//! Who deploys an app.

/// The object that deploys an app, as its workloads name it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Deployer {
    /// The tracking id gives a namespace only for an Application outside Argo CD's own.
    Application { namespace: Option<String>, name: String },
    /// Any other object. `kind` is what people call it.
    Object { kind: &'static str, namespace: String, name: String },
    /// A Helm release; `chart` is the `helm.sh/chart` label.
    Helm { namespace: String, release: String, chart: Option<String> },
}

impl Deployer {
    pub const FLUX_KUSTOMIZATION: &str = "Flux Kustomization";
    pub const HELM_RELEASE: &str = "HelmRelease";

    /// Whether both name one object, though one of them may say less about it.
    pub fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Application { namespace: a_in, name: a }, Self::Application { namespace: b_in, name: b }) => {
                a == b && (a_in.is_none() || b_in.is_none() || a_in == b_in)
            }
            (Self::Helm { namespace: a_in, release: a, .. }, Self::Helm { namespace: b_in, release: b, .. }) => {
                a == b && a_in == b_in
            }
            _ => self == other,
        }
    }

    /// Whether the two lists name any object in common.
    pub fn overlap(some: &[Self], others: &[Self]) -> bool {
        some.iter().any(|one| others.iter().any(|other| one.is_same(other)))
    }

    pub fn kind_and_name(&self) -> (&'static str, &str) {
        match self {
            Self::Application { name, .. } => ("Argo CD Application", name),
            Self::Object { kind, name, .. } => (kind, name),
            Self::Helm { release, .. } => ("Helm release", release),
        }
    }
}
