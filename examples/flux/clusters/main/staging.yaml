apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-staging
  namespace: flux-system
spec:
  interval: 10m
  prune: true
  path: ./apps/staging
  targetNamespace: staging
  sourceRef:
    kind: GitRepository
    name: flux-system
