apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop-prod
  namespace: argocd
spec:
  project: default
  destination:
    name: in-cluster
    namespace: prod
  source:
    repoURL: https://git.example.com/acme/deploy.git
    targetRevision: HEAD
    path: charts/shop
    helm:
      releaseName: shop
      valueFiles:
        - ../../values/prod.yaml
