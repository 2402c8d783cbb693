apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  template:
    spec:
      containers:
        - name: app
          resources:
            requests:
              memory: 768Mi  # orders are batched in memory
            limits:
              memory: 1Gi
