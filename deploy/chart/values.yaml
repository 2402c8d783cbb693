repo:
  # Required. The GitOps repository, over HTTPS or SSH, with no credentials in it.
  url: ""
  # The branch that pull requests go into. By default the repository's own default.
  base: ""
  # github, gitlab, gitea or none. Needed where the URL does not tell, as with a server of your own.
  forge: ""
  apiUrl: ""

image:
  # Required.
  repository: ""
  # By default the chart's version. It may end in @sha256:DIGEST.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# An existing Secret with `token`, or `app-id` and `app-key`; for an SSH URL also `ssh-key` and `known-hosts`.
existingSecret: rightsizer
# Signs every commit with that Secret's `signing-key`, an OpenSSH private key.
signCommits: false

# What .rightsizer.yaml calls this cluster, when several clusters each run a job on one repository.
cluster: ""
# Only this environment, or this list of them.
env: []
# Only these namespaces, with a Role in each instead of access to the whole cluster.
namespaces: []

# Size from usage history, with or without VPAs.
prometheus:
  # Such as http://prometheus-operated.monitoring:9090, with no credentials in it.
  url: ""
  # For a server that has several clusters' series, such as cluster="eu".
  selector: ""
  # Such as X-Scope-OrgID: shop. They are in the pod's arguments, so put no secret here.
  headers: {}
  # The key in existingSecret that holds a bearer token. It is read afresh for each run.
  tokenKey: ""

# cronjob, or deployment: one pod that keeps its clone and serves /healthz and /metrics.
mode: cronjob
# Several times a day, so that the ledger sees each day's peak.
schedule: 17 */6 * * *
timeZone: Etc/UTC
# A run that takes longer is ended.
deadlineSeconds: 3600
# More than one makes each run an Indexed Job of so many pods. Only for the CronJob.
shards: 1
# text or json.
logFormat: text
# Such as --dry-run.
extraArgs: []

rbac:
  create: true
  # With `namespaces`: whether it may still list nodes, PriorityClasses, and Argo CD's and Flux's objects everywhere.
  # Without this the chart makes nothing outside those namespaces and its own, and a rise needs policy.maxPod.
  nodesAndGitOps: true

serviceAccount:
  create: true
  # By default the release's.
  name: ""
  annotations: {}

# For mode: deployment.
metrics:
  # "[::]" in an IPv6 cluster.
  host: 0.0.0.0
  port: 9464

resources:
  requests:
    cpu: 250m
    memory: 256Mi
  limits:
    memory: 2Gi
# The clone and the renderers' files.
scratchSize: 2Gi
# An existing PersistentVolumeClaim that keeps charts and renders from one pod to the next. Shards need ReadWriteMany.
cacheClaim: ""

# On OpenShift, set runAsUser, runAsGroup and fsGroup to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

# Such as HTTPS_PROXY, or SSL_CERT_FILE with a volume for a private CA.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
podLabels: {}
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
