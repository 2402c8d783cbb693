apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: shop
  namespace: flux-system
spec:
  interval: 10m
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps/shop
  targetNamespace: shop
  postBuild:
    substitute:
      WEB_CPU: 500m # a guess from launch day
      WEB_MEMORY: 1Gi
