# Made up, in the shape of `kubectl get vpa -A -o yaml`.
apiVersion: v1
kind: List
items:
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web, namespace: shop, creationTimestamp: "2026-01-05T09:00:00Z"}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 960m, memory: 1228Mi}
            target: {cpu: 1200m, memory: 1536Mi}
            upperBound: {cpu: 1500m, memory: 1920Mi}
  - apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: worker, namespace: shop, creationTimestamp: "2026-01-05T09:00:00Z"}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: worker}
      updatePolicy: {updateMode: "Off"}
    status:
      conditions: [{type: RecommendationProvided, status: "True"}]
      recommendation:
        containerRecommendations:
          - containerName: app
            lowerBound: {cpu: 320m, memory: 560Mi}
            target: {cpu: 400m, memory: 700Mi}
            upperBound: {cpu: 500m, memory: 875Mi}
