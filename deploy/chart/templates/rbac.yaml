{{- if .Values.rbac.create }}
{{- if not .Values.namespaces }}
{{- include "rightsizer.grant" (dict "root" . "rules" (list "rightsizer.workloadRules" "rightsizer.nodeAndGitOpsRules")) }}
{{- else if .Values.rbac.nodesAndGitOps }}
{{- include "rightsizer.grant" (dict "root" . "rules" (list "rightsizer.nodeAndGitOpsRules")) }}
{{- end }}
{{- range uniq .Values.namespaces }}
{{- include "rightsizer.grant" (dict "root" $ "namespace" . "rules" (list "rightsizer.workloadRules")) }}
{{- end }}
{{- end }}
