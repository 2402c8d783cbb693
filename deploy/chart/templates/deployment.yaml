{{- if eq .Values.mode "deployment" }}
{{- if gt (int .Values.shards) 1 }}{{ fail "shards needs mode: cronjob" }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "rightsizer.metadata" . | nindent 2 }}
spec:
  replicas: 1
  # Never two schedulers at once.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      {{- include "rightsizer.labels" . | nindent 6 }}
  template:
    {{- include "rightsizer.pod" . | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "rightsizer.metadata" . | nindent 2 }}
spec:
  selector:
    {{- include "rightsizer.labels" . | nindent 4 }}
  ports:
    - name: metrics
      port: {{ .Values.metrics.port }}
      targetPort: metrics
{{- end }}
