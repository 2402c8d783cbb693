apiVersion: apps/v1
kind: Deployment
metadata:
  name: payments
  namespace: shop-prod
spec:
  replicas: 4
  selector:
    matchLabels: {app: payments}
  template:
    metadata:
      labels: {app: payments}
    spec:
      containers:
        - name: app
          image: example.com/shop/payments:2.0.1
          resources:
            requests:
              cpu: 1500m
              memory: 2Gi
