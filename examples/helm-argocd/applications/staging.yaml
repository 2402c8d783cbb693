apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-staging
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: staging
  source:
    repoURL: https://git.example.com/acme/deploy.git
    targetRevision: HEAD
    path: charts/shop
    helm:
      releaseName: shop
      valueFiles:
        - ../../values/staging.yaml
