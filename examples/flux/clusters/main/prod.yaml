apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop-prod
  namespace: flux-system
spec:
  interval: 10m
  prune: true
  path: ./apps/prod
  targetNamespace: prod
  sourceRef:
    kind: GitRepository
    name: flux-system
