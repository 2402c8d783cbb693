apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 6
  template:
    spec:
      containers:
        - name: app
          resources:
            requests:
              cpu: "2" # a guess from launch day
              memory: 1Gi
