{{/* A CronJob's name may have 52 characters. */}}
{{- define "rightsizer.name" -}}
{{- ternary .Release.Name (printf "%s-rightsizer" .Release.Name) (contains "rightsizer" .Release.Name) | trunc 52 | trimSuffix "-" -}}
{{- end }}

{{/* For objects outside the release's namespace, which another release of the same name must not share. */}}
{{- define "rightsizer.qualifiedName" -}}
{{ include "rightsizer.name" . }}-{{ .Release.Namespace }}
{{- end }}

{{- define "rightsizer.account" -}}
{{ .Values.serviceAccount.name | default (include "rightsizer.name" .) | quote }}
{{- end }}

{{- define "rightsizer.labels" -}}
app.kubernetes.io/name: rightsizer
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "rightsizer.metadata" -}}
name: {{ include "rightsizer.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "rightsizer.labels" . | nindent 2 }}
{{- end }}
