# What `rightsizer snapshot` would save of the shop's cluster, cut down to its VPAs and one workload.
apiVersion: v1
kind: List
rightsizer:
  version: 1
  topics: [vpas, checkpoints, workloads, pods, scalers, limitRanges, quotas, priorityClasses, nodes, gitops]
items:
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web, namespace: shop-prod, creationTimestamp: "MONTH_AGO"}
    spec:
      targetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 480m, memory: 1150Mi}
            target: {cpu: 620m, memory: 1300Mi}
            upperBound: {cpu: 910m, memory: 1700Mi}
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: worker, namespace: shop-prod, creationTimestamp: "MONTH_AGO"}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 260m, memory: 840Mi}
            target: {cpu: 340m, memory: 980Mi}
            upperBound: {cpu: 450m, memory: 1250Mi}
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web, namespace: shop-staging, creationTimestamp: "MONTH_AGO"}
    spec:
      targetRef: {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 45m, memory: 330Mi}
            target: {cpu: 80m, memory: 410Mi}
            upperBound: {cpu: 160m, memory: 560Mi}
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: worker, namespace: shop-staging, creationTimestamp: "MONTH_AGO"}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 30m, memory: 400Mi}
            target: {cpu: 55m, memory: 480Mi}
            upperBound: {cpu: 120m, memory: 640Mi}
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: search, namespace: shop-prod, creationTimestamp: "MONTH_AGO"}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: search}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 410m, memory: 1500Mi}
            target: {cpu: 500m, memory: 1860Mi}
            upperBound: {cpu: 700m, memory: 2400Mi}
  # It was cut three days ago, and a new release has since made it use more memory than it was left with.
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: payments, namespace: shop-prod, creationTimestamp: "MONTH_AGO"}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: payments}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 310m, memory: 1240Mi}
            target: {cpu: 400m, memory: 1400Mi}
            upperBound: {cpu: 560m, memory: 1900Mi}
  # Raised by hand during an incident. Git still has 256Mi, so 2Gi would look like a rise and be a cut.
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: search, namespace: shop-prod}
    spec:
      template:
        spec:
          containers: [{name: app, resources: {requests: {cpu: 500m, memory: 8Gi}}}]
