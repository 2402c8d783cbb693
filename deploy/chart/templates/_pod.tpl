{{- define "rightsizer.args" -}}
{{- $v := .Values -}}
{{- $args := list "run" "--repo=$(REPO_URL)" (print "--log-format=" $v.logFormat) -}}
{{- range $flag, $given := dict "base" $v.repo.base "forge" $v.repo.forge "api-url" $v.repo.apiUrl "cluster" $v.cluster "env" (join "," $v.env) "namespace" (join "," $v.namespaces) -}}
  {{- if $given }}{{ $args = append $args (printf "--%s=%s" $flag $given) }}{{ end -}}
{{- end -}}
{{- with $v.prometheus -}}
  {{- if regexMatch "^https?://[^/]*@" .url }}{{ fail "prometheus.url holds credentials; use prometheus.tokenKey, or RIGHTSIZER_PROMETHEUS from a Secret in extraEnv" }}{{ end -}}
  {{- if and .tokenKey (not $v.existingSecret) }}{{ fail "prometheus.tokenKey needs existingSecret" }}{{ end -}}
  {{- if .url }}{{ $args = append $args (print "--prometheus=" .url) }}{{ end -}}
  {{- if .selector }}{{ $args = append $args (print "--prometheus-selector=" .selector) }}{{ end -}}
  {{- range $name, $value := .headers }}{{ $args = append $args (printf "--prometheus-header=%s: %s" $name $value) }}{{ end -}}
{{- end -}}
{{- if gt (int $v.shards) 1 -}}
  {{- $args = append $args (printf "--shard=$(SHARD)/%d" (int $v.shards)) -}}
{{- end -}}
{{- if eq $v.mode "deployment" -}}
  {{- $args = concat $args (list (print "--schedule=" $v.schedule) (print "--timezone=" $v.timeZone)) -}}
  {{- $args = concat $args (list (printf "--listen=%s:%d" $v.metrics.host (int $v.metrics.port)) (printf "--deadline=%ds" (int $v.deadlineSeconds))) -}}
{{- end -}}
{{ toYaml (concat $args $v.extraArgs) }}
{{- end }}

{{- define "rightsizer.env" -}}
{{- if regexMatch "^https?://[^/]*@" .Values.repo.url }}{{ fail "repo.url holds credentials; put the token in the Secret instead" }}{{ end -}}
- name: REPO_URL
  value: {{ required "set repo.url to the GitOps repository's URL" .Values.repo.url | quote }}
{{- if gt (int .Values.shards) 1 }}
- name: SHARD
  valueFrom:
    fieldRef:
      fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
{{- end }}
{{- if .Values.existingSecret }}
{{- range $name, $key := dict "RIGHTSIZER_TOKEN" "token" "RIGHTSIZER_APP_ID" "app-id" }}
- name: {{ $name }}
  valueFrom:
    secretKeyRef:
      name: {{ $.Values.existingSecret | quote }}
      key: {{ $key }}
      optional: true
{{- end }}
- name: RIGHTSIZER_APP_KEY_FILE
  value: /credentials/app-key
- name: RIGHTSIZER_SSH_KEY_FILE
  value: /credentials/ssh-key
- name: RIGHTSIZER_SSH_KNOWN_HOSTS_FILE
  value: /credentials/known-hosts
{{- with (.Values.prometheus).tokenKey }}
- name: RIGHTSIZER_PROMETHEUS_TOKEN_FILE
  value: {{ print "/credentials/" . | quote }}
{{- end }}
{{- end }}
{{- if .Values.signCommits }}
{{- if not .Values.existingSecret }}{{ fail "signCommits needs an existingSecret that holds signing-key" }}{{ end }}
- name: RIGHTSIZER_SIGNING_KEY_FILE
  value: /credentials/signing-key
{{- end }}
{{- if .Values.cacheClaim }}
- name: XDG_CACHE_HOME
  value: /cache
{{- end }}
{{- with .Values.extraEnv }}
{{ toYaml . }}
{{- end }}
{{- end }}

{{- define "rightsizer.pod" -}}
{{- $v := .Values -}}
{{- $tag := $v.image.tag | default .Chart.AppVersion -}}
{{- /* A values file gives a number as a float, which prints as 2.0260101e+07. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
metadata:
  labels:
    {{- toYaml (merge (include "rightsizer.labels" . | fromYaml) $v.podLabels) | nindent 4 }}
  {{- with $v.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  serviceAccountName: {{ include "rightsizer.account" . }}
  restartPolicy: {{ ternary "Always" "Never" (eq $v.mode "deployment") }}
  # Long enough for a run that is pushing to finish.
  terminationGracePeriodSeconds: 300
  # A Service called rightsizer would otherwise set variables that start with RIGHTSIZER_.
  enableServiceLinks: false
  securityContext:
    {{- toYaml $v.podSecurityContext | nindent 4 }}
  {{- range $key, $given := pick $v "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
  {{- if $given }}
  {{- toYaml (dict $key $given) | nindent 2 }}
  {{- end }}
  {{- end }}
  containers:
    - name: rightsizer
      image: {{ printf "%s:%v" (required "set image.repository to the image that you have built" $v.image.repository) $tag | quote }}
      imagePullPolicy: {{ $v.image.pullPolicy }}
      args:
        {{- include "rightsizer.args" . | nindent 8 }}
      env:
        {{- include "rightsizer.env" . | nindent 8 }}
      {{- if eq $v.mode "deployment" }}
      ports:
        - name: metrics
          containerPort: {{ $v.metrics.port }}
      livenessProbe:
        httpGet:
          path: /healthz
          port: metrics
        periodSeconds: 30
        timeoutSeconds: 10
      {{- end }}
      resources:
        {{- toYaml $v.resources | nindent 8 }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities:
          drop: [ALL]
      terminationMessagePolicy: FallbackToLogsOnError
      volumeMounts:
        - name: scratch
          mountPath: /tmp
        {{- if $v.existingSecret }}
        - name: credentials
          mountPath: /credentials
          readOnly: true
        {{- end }}
        {{- if $v.cacheClaim }}
        - name: cache
          mountPath: /cache
        {{- end }}
        {{- with $v.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
  volumes:
    - name: scratch
      emptyDir:
        sizeLimit: {{ $v.scratchSize }}
    {{- if $v.existingSecret }}
    - name: credentials
      secret:
        secretName: {{ $v.existingSecret | quote }}
        # 0440
        defaultMode: 288
    {{- end }}
    {{- with $v.cacheClaim }}
    - name: cache
      persistentVolumeClaim:
        claimName: {{ quote . }}
    {{- end }}
    {{- with $v.extraVolumes }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
