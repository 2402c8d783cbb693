{{- range .Values.apps }}
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: {{ .name }}
  namespace: argocd
spec:
  project: default
  source:
    repoURL: https://git.example.com/acme/gitops.git
    targetRevision: HEAD
    path: charts/service
    helm:
      values: |
        {{- toYaml (.values | default dict) | nindent 8 }}
  destination:
    server: https://kubernetes.default.svc
    namespace: shop
{{- end }}
