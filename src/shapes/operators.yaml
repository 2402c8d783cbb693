# The operators' kinds, one row for each workload that an object makes. `Operator` explains the keys.
# Each row follows its operator's source code; docs/reference/operators.md gives the revisions.

- group: monitoring.coreos.com
  kind: Prometheus
  containers:
    prometheus: ["spec.containers[prometheus].resources", spec.resources]
    thanos-sidecar: ["spec.containers[thanos-sidecar].resources", "spec.thanos?.resources"]
  replicas: [spec.replicas, spec.shards]
  makes: [[StatefulSet, "prometheus-{name}"]]
  caution: A restart replays the write-ahead log, which can take more memory than steady use.
- group: monitoring.coreos.com
  kind: Alertmanager
  containers:
    alertmanager: ["spec.containers[alertmanager].resources", spec.resources]
  replicas: [spec.replicas]
  makes: [[StatefulSet, "alertmanager-{name}"]]
  defaultMemory: 200Mi
- group: monitoring.coreos.com
  kind: ThanosRuler
  containers:
    thanos-ruler: ["spec.containers[thanos-ruler].resources", spec.resources]
  replicas: [spec.replicas]
  makes: [[StatefulSet, "thanos-ruler-{name}"]]
  defaultMemory: 200Mi
  vpaTarget: workload

- group: postgresql.cnpg.io
  kind: Cluster
  containers:
    postgres: [spec.resources]
  replicas: [spec.instances]
  heap: {sharedBuffers: spec.postgresql.parameters.shared_buffers}
  caution: By default it restarts the primary in place, and the size also goes to the standbys and to its Jobs.
- group: postgresql.cnpg.io
  kind: Pooler
  containers:
    pgbouncer: ["spec.template.spec.containers[pgbouncer].resources"]
  replicas: [spec.instances]
  makes: [[Deployment, "{name}"]]
  vpaTarget: none

- group: kafka.strimzi.io
  kind: KafkaNodePool
  containers:
    kafka: [spec.resources]
  replicas: [spec.replicas]
  makes: [[StrimziPodSet, "{cluster}-{name}"]]
  # Old versions fall back on the sizes in the Kafka object.
  hasDefaults: true
  heap: &strimzi {xmx: spec.jvmOptions.-Xmx}
- group: kafka.strimzi.io
  kind: KafkaConnect
  containers:
    "{name}-connect": [spec.resources]
  replicas: [spec.replicas]
  makes: [[StrimziPodSet, "{name}-connect"]]
  heap: *strimzi

- group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  each: spec.nodeSets
  containers:
    elasticsearch:
      - "spec.nodeSets[{part}].resources"
      - "spec.nodeSets[{part}].podTemplate.spec.containers[elasticsearch].resources"
  replicas: ["spec.nodeSets[{part}].count"]
  makes: [[StatefulSet, "{name}-es-{part}"]]
  vpaTarget: workload
  hasDefaults: true
  heap: share
- group: kibana.k8s.elastic.co
  kind: Kibana
  containers:
    kibana: [spec.resources, "spec.podTemplate.spec.containers[kibana].resources"]
  replicas: [spec.count]
  makes: [[Deployment, "{name}-kb"]]
  hasDefaults: true
  heap: share

- group: rabbitmq.com
  kind: RabbitmqCluster
  containers:
    rabbitmq: ["spec.override.statefulSet.spec.template.spec.containers[rabbitmq].resources", spec.resources]
  replicas: [spec.replicas]
  makes: [[StatefulSet, "{name}-server"]]
  vpaTarget: workload
  hasDefaults: true
  caution: The broker works out its memory from the limit, and the operator warns if the memory request differs from it.

- &victoria
  group: operator.victoriametrics.com
  kind: VMSingle
  containers:
    vmsingle: [spec.resources]
  makes: [[Deployment, "vmsingle-{name}"]]
  vpaTarget: workload
  hasDefaults: true
- <<: *victoria
  kind: VMAgent
  containers:
    vmagent: [spec.resources]
  replicas: [spec.replicaCount, spec.shardCount]
  makes: [[Deployment, "vmagent-{name}"], [StatefulSet, "vmagent-{name}"], [DaemonSet, "vmagent-{name}"]]
  vpaTarget: object
- <<: *victoria
  kind: VMCluster
  part: vmstorage
  containers:
    vmstorage: ["spec.vmstorage?.resources"]
  replicas: [spec.vmstorage.replicaCount]
  makes: [[StatefulSet, "vmstorage-{name}"]]
- <<: *victoria
  kind: VMCluster
  part: vmselect
  containers:
    vmselect: ["spec.vmselect?.resources"]
  replicas: [spec.vmselect.replicaCount]
  makes: [[StatefulSet, "vmselect-{name}"]]
- <<: *victoria
  kind: VMCluster
  part: vminsert
  containers:
    vminsert: ["spec.vminsert?.resources"]
  replicas: [spec.vminsert.replicaCount]
  makes: [[Deployment, "vminsert-{name}"]]

- group: opentelemetry.io
  kind: OpenTelemetryCollector
  unless: [spec.mode, sidecar]
  containers:
    otc-container: [spec.resources]
  replicas: [spec.replicas]
  makes: [[Deployment, "{name}-collector"], [StatefulSet, "{name}-collector"], [DaemonSet, "{name}-collector"]]
  autoscaler: spec.autoscaler
  memoryAutoscaler: spec.autoscaler.targetMemoryUtilization
  caution: The collector's `GOMEMLIMIT` and `GOMAXPROCS` follow its limits.

- group: argoproj.io
  kind: ArgoCD
  part: controller
  containers:
    argocd-application-controller: [spec.controller.resources]
  makes: [[StatefulSet, "{name}-application-controller"]]
  vpaTarget: workload
- group: argoproj.io
  kind: ArgoCD
  part: repo
  containers:
    argocd-repo-server: [spec.repo.resources]
  makes: [[Deployment, "{name}-repo-server"]]
  vpaTarget: workload
- group: argoproj.io
  kind: ArgoCD
  part: server
  containers:
    argocd-server: [spec.server.resources]
  makes: [[Deployment, "{name}-server"]]
  vpaTarget: workload
  hasDefaults: true
  autoscaler: spec.server.autoscale.enabled
