apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  strategy:
    canary:
      steps:
        - setWeight: 20
        - pause: {duration: 10m}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
        - name: app
          image: example.com/shop/web:1.4.2
          resources:
            requests:
              cpu: "1"
              memory: 2Gi
