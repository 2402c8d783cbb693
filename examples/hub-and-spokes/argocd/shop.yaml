apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: shop
  namespace: argocd
spec:
  generators:
    - clusters:
        selector:
          matchExpressions: [{key: env, operator: Exists}]
  template:
    metadata:
      name: "shop-{{name}}"
    spec:
      project: default
      source:
        repoURL: https://git.example.com/acme/gitops.git
        targetRevision: HEAD
        path: "shop/{{metadata.labels.env}}"
      destination:
        name: "{{name}}"
        namespace: shop
