{{- if eq .Values.mode "cronjob" }}
apiVersion: batch/v1
kind: CronJob
metadata:
  {{- include "rightsizer.metadata" . | nindent 2 }}
spec:
  schedule: {{ .Values.schedule | quote }}
  timeZone: {{ .Values.timeZone | quote }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      activeDeadlineSeconds: {{ int .Values.deadlineSeconds }}
      {{- if gt (int .Values.shards) 1 }}
      completionMode: Indexed
      completions: {{ .Values.shards }}
      parallelism: {{ .Values.shards }}
      # A shard that fails does not end the others.
      backoffLimitPerIndex: 0
      {{- else }}
      # The program retries what is worth it, and the next run finishes what this one left.
      backoffLimit: 0
      {{- end }}
      template:
        {{- include "rightsizer.pod" . | nindent 8 }}
{{- end }}
