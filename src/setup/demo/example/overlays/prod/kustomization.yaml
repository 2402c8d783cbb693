apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop-prod
resources:
  - ../../base
  - autoscaler.yaml
  - search.yaml
patches:
  - path: worker.yaml
  - target: {kind: Rollout, name: web}
    patch: |-
      - op: replace
        path: /spec/replicas
        value: 8
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests/cpu
        value: "2"  # comments and quotes survive
      - op: replace
        path: /spec/template/spec/containers/0/resources/requests/memory
        value: 4Gi
