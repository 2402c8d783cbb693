{{- define "rightsizer.workloadRules" -}}
- apiGroups: [autoscaling.k8s.io]
  resources: [verticalpodautoscalers, verticalpodautoscalercheckpoints]
  verbs: [list]
- apiGroups: [""]
  resources: [pods, podtemplates, limitranges, resourcequotas]
  verbs: [list]
- apiGroups: [apps]
  resources: [deployments, statefulsets, daemonsets, replicasets]
  verbs: [list]
- apiGroups: [batch]
  resources: [cronjobs]
  verbs: [list]
- apiGroups: [argoproj.io]
  resources: [rollouts]
  verbs: [list]
- apiGroups: [apps.openshift.io]
  resources: [deploymentconfigs]
  verbs: [list]
- apiGroups: [autoscaling]
  resources: [horizontalpodautoscalers]
  verbs: [list]
- apiGroups: [keda.sh]
  resources: [scaledobjects]
  verbs: [list]
{{- end }}

{{/* These are listed across the cluster even when only some namespaces are sized. */}}
{{- define "rightsizer.nodeAndGitOpsRules" -}}
- apiGroups: [""]
  resources: [nodes]
  verbs: [list]
- apiGroups: [scheduling.k8s.io]
  resources: [priorityclasses]
  verbs: [list]
- apiGroups: [argoproj.io]
  resources: [applications]
  verbs: [list]
- apiGroups: [kustomize.toolkit.fluxcd.io]
  resources: [kustomizations]
  verbs: [list]
- apiGroups: [helm.toolkit.fluxcd.io]
  resources: [helmreleases]
  verbs: [list]
- apiGroups: [source.toolkit.fluxcd.io]
  resources: [gitrepositories, helmrepositories, ocirepositories]
  verbs: [list]
- apiGroups: [source.extensions.fluxcd.io]
  resources: [artifactgenerators]
  verbs: [list]
{{- end }}

{{/* A role and its binding. Takes `root`, the names of `rules`, and a `namespace` unless it is for the cluster. */}}
{{- define "rightsizer.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
{{- range $object := list $kind (print $kind "Binding") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $object }}
metadata:
  name: {{ include "rightsizer.qualifiedName" $.root }}
  {{- with $.namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "rightsizer.labels" $.root | nindent 4 }}
{{- if eq $object $kind }}
rules:
  {{- range $.rules }}
  {{- include . $.root | nindent 2 }}
  {{- end }}
{{- else }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ include "rightsizer.qualifiedName" $.root }}
subjects:
  - kind: ServiceAccount
    name: {{ include "rightsizer.account" $.root }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}
{{- end }}
