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
            lowerBound: {cpu: 480m, memory: 560Mi}
            target: {cpu: 600m, memory: 700Mi}
            upperBound: {cpu: 750m, memory: 875Mi}
