# Every field that is read, and a secret (hunter2 or 4711) wherever one can sit.
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscaler
metadata:
  name: web
  namespace: shop
  creationTimestamp: "2026-01-01T00:00:00Z"
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: >-
      {"metadata": {"annotations": {"note": "hunter2"}},
      "spec": {"resourcePolicy": {"containerPolicies": [{"containerName": "*", "controlledResources": ["cpu"]}]}}}
spec:
  targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  updatePolicy: {updateMode: "Off"}
  resourcePolicy:
    containerPolicies:
      - {containerName: app, minAllowed: {cpu: 50m}, maxAllowed: {memory: 4Gi}, controlledValues: RequestsOnly}
      - {containerName: "*", mode: "Off", controlledResources: []}
status:
  conditions: [{type: LowConfidence, status: "True", message: hunter2}]
  recommendation:
    containerRecommendations:
      - {containerName: app, target: {cpu: 2}, lowerBound: {cpu: 1}, upperBound: {cpu: 3}, uncappedTarget: {cpu: 4}}
---
apiVersion: autoscaling.k8s.io/v1
kind: VerticalPodAutoscalerCheckpoint
metadata: {name: web-app, namespace: shop}
spec: {vpaObjectName: web, containerName: app}
status:
  firstSampleStart: "2026-01-01T00:00:00Z"
  lastSampleStart: "2026-02-01T00:00:00Z"
  lastUpdateTime: "2026-02-01T00:01:00Z"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  labels: {helm.sh/chart: shop-1.0.0, helm.toolkit.fluxcd.io/name: shop, note: hunter2}
  annotations:
    meta.helm.sh/release-name: shop
    argocd.argoproj.io/tracking-id: shop:apps/Deployment:shop/web
    rightsizer.dev/ignore: proxy
    autopilot.gke.io/resource-adjustment: >-
      {"input": {"containers": [{"name": "app", "requests": {"cpu": "100m"}}]}, "note": "hunter2",
      "output": {"containers": [{"name": "app", "requests": {"cpu": "1"}}]}}
    kubectl.kubernetes.io/last-applied-configuration: '{"password": "hunter2"}'
  ownerReferences: [{apiVersion: example.com/v1, kind: Shop, name: shop, controller: true}]
spec:
  replicas: 3
  strategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 3}}
  selector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: Exists}]}
  template:
    metadata: {annotations: {note: hunter2}, labels: {app: web, tier: front}}
    spec:
      priorityClassName: high
      activeDeadlineSeconds: 60
      overhead: {cpu: 10m}
      resources: {limits: {memory: 8Gi}}
      nodeName: a
      nodeSelector: {pool: big}
      tolerations: [{key: big, operator: Equal, value: "yes", effect: NoSchedule}]
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: In, values: [a]}]}]
      initContainers:
        - {name: proxy, restartPolicy: Always, args: [--token=hunter2, -XX:MaxRAMPercentage=75]}
      containers:
        - name: app
          image: registry.example.com/hunter2:1
          env: [{name: JAVA_OPTS, value: -Xmx1g -Dpassword=hunter2}]
          resources: {requests: {cpu: 1, memory: 1Gi}, limits: {memory: 2Gi}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: recommender, namespace: vpa}
spec:
  template:
    spec:
      containers:
        - name: recommender
          image: registry.k8s.io/autoscaling/vpa-recommender:1.5.1
          args: [--password=hunter2, --pod-recommendation-min-memory-mb=64, --round-cpu-millicores, "10"]
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: normal}
value: 1000
globalDefault: true
description: hunter2
---
apiVersion: v1
kind: Pod
metadata: {name: agent-x7k2p, namespace: shop}
spec:
  nodeName: a
  priorityClassName: normal
  overhead: {cpu: 10m}
  initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 1}}}]
status:
  initContainerStatuses: [{name: proxy, state: {waiting: {reason: CrashLoopBackOff, message: hunter2}}}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec: {updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: 10%}}, template: {spec: {containers: [{name: app}]}}}
status: {desiredNumberScheduled: 7}
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report, namespace: shop}
spec: {jobTemplate: {spec: {parallelism: 2, template: {spec: {containers: [{name: app, command: [run, hunter2]}]}}}}}
---
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: canary, namespace: shop}
spec:
  workloadRef: {apiVersion: v1, kind: PodTemplate, name: canary}
  strategy: {canary: {trafficRouting: {plugins: {token: hunter2}}}}
---
apiVersion: v1
kind: PodTemplate
metadata: {name: canary, namespace: shop}
template: {spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}
---
apiVersion: v1
kind: Pod
metadata:
  name: web-6f59-x7k2p
  namespace: shop
  ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web-6f59, controller: true}]
spec:
  containers: [{name: app, env: [{name: PASSWORD, value: hunter2}], resources: {limits: {memory: 2Gi}}}]
status:
  containerStatuses:
    - name: app
      lastState: {terminated: {reason: OOMKilled, finishedAt: "2026-02-01T00:00:00Z", message: hunter2}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: queue, namespace: shop}
spec:
  scaleTargetRef: {kind: Deployment, name: web}
  minReplicas: 2
  maxReplicas: 9
  metrics: [{type: External, external: {metric: {name: hunter2}}}]
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: old
  namespace: shop
  annotations:
    autoscaling.alpha.kubernetes.io/metrics: '[{"resource": {"name": "memory", "targetAverageUtilization": 70}}]'
spec: {scaleTargetRef: {kind: Deployment, name: web}, targetCPUUtilizationPercentage: 50}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: web, namespace: shop}
spec:
  scaleTargetRef: {name: web}
  minReplicaCount: 1
  maxReplicaCount: 5
  triggers:
    - {type: cpu, metricType: Utilization, metadata: {containerName: app}}
    - {type: rabbitmq, metadata: {host: "amqp://shop:hunter2@queue"}}
---
apiVersion: v1
kind: LimitRange
metadata: {name: limits, namespace: shop}
spec: {limits: [{type: Container, max: {cpu: 4}}, {type: Pod, max: {memory: 9Gi}}]}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: team, namespace: shop}
spec: {hard: {cpu: 40}, scopes: [NotTerminating]}
status: {used: {cpu: 3}}
---
apiVersion: v1
kind: Node
metadata: {name: a, labels: {pool: big}, annotations: {note: hunter2}}
spec: {taints: [{key: big, value: "yes", effect: NoSchedule}]}
status: {allocatable: {cpu: 8, memory: 32Gi}}
---
apiVersion: v1
kind: Secret
metadata: {name: web, namespace: shop}
stringData: {password: hunter2}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: argocd}
spec:
  destination: {namespace: shop}
  info: [{name: note, value: hunter2}]
  source:
    repoURL: https://bot:hunter2@git.example.com/acme/gitops.git
    path: charts/shop
    plugin: {env: [{name: A, value: hunter2}]}
    helm:
      valueFiles: ["https://files.example.com/values.yaml?token=hunter2"]
      values: |
        # was hunter2
        memcached: {password: "4711", memcachedPassword: 4711}
      valuesObject:
        fullnameOverride: web
        replicas: 3
        resources: {requests: {cpu: 250m}}
        auth: {enabled: true, pin: 4711}
        dsn: postgres://shop:hunter2@db
        env: [{name: TYPE, value: hunter2}]
      parameters:
        - {name: resources.limits.memory, value: 1Gi}
        - {name: db.password, value: hunter2}
status: {history: [{source: {helm: {values: hunter2}}}]}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: apps, namespace: flux-system}
spec:
  path: ./apps
  postBuild: {substitute: {APP: web, MEMORY: 2Gi, DB: hunter2}}
  patches:
    - target: {kind: Deployment}
      patch: |
        - {op: test, path: /spec/template/spec/containers/0/image, value: hunter2}
        - {op: add, path: /spec/template/spec/containers/0/resources/limits/cpu, value: 1500m}
        - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: DB, value: hunter2}}
    - patch: "{apiVersion: v1, kind: Secret, metadata: {name: web}, stringData: {name: hunter2, kind: hunter2}}"
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: shop, namespace: shop}
spec: {chart: {spec: {chart: shop}}, values: {password: hunter2}}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: flux-system, namespace: flux-system}
spec: {url: "https://hunter2@git.example.com/acme/gitops.git", ref: {branch: main}}
