apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
spec:
  selector:
    matchLabels: {app: search}
  template:
    metadata:
      labels: {app: search}
    spec:
      containers:
        - name: app
          image: example.com/shop/search:1.4.2
          resources:
            requests:
              cpu: 500m
              memory: 256Mi
