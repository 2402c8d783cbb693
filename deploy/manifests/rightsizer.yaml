# Generated from deploy/chart by scripts/manifests. Change it with patches of your own; see docs/reference/deployment.md.
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: "rightsizer"
  namespace: "rightsizer"
  labels:
    app.kubernetes.io/name: rightsizer
    app.kubernetes.io/instance: "rightsizer"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: rightsizer-rightsizer
  labels:
    app.kubernetes.io/name: rightsizer
    app.kubernetes.io/instance: "rightsizer"
rules:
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
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: rightsizer-rightsizer
  labels:
    app.kubernetes.io/name: rightsizer
    app.kubernetes.io/instance: "rightsizer"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rightsizer-rightsizer
subjects:
  - kind: ServiceAccount
    name: "rightsizer"
    namespace: "rightsizer"
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: rightsizer
  namespace: "rightsizer"
  labels:
    app.kubernetes.io/name: rightsizer
    app.kubernetes.io/instance: "rightsizer"
spec:
  schedule: "17 */6 * * *"
  timeZone: "Etc/UTC"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 3600
  failedJobsHistoryLimit: 3
  jobTemplate:
    spec:
      activeDeadlineSeconds: 3600
      # The program retries what is worth it, and the next run finishes what this one left.
      backoffLimit: 0
      template:
        metadata:
          labels:
            app.kubernetes.io/instance: rightsizer
            app.kubernetes.io/name: rightsizer
        spec:
          serviceAccountName: "rightsizer"
          restartPolicy: Never
          # Long enough for a run that is pushing to finish.
          terminationGracePeriodSeconds: 300
          # A Service called rightsizer would otherwise set variables that start with RIGHTSIZER_.
          enableServiceLinks: false
          securityContext:
            fsGroup: 65532
            runAsGroup: 65532
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
            - name: rightsizer
              image: "rightsizer:0.1.0"
              imagePullPolicy: IfNotPresent
              args:
                - run
                - --repo=$(REPO_URL)
                - --log-format=text
              env:
                - name: REPO_URL
                  value: "https://git.example.com/OWNER/REPOSITORY.git"
                - name: RIGHTSIZER_APP_ID
                  valueFrom:
                    secretKeyRef:
                      name: "rightsizer"
                      key: app-id
                      optional: true
                - name: RIGHTSIZER_TOKEN
                  valueFrom:
                    secretKeyRef:
                      name: "rightsizer"
                      key: token
                      optional: true
                - name: RIGHTSIZER_APP_KEY_FILE
                  value: /credentials/app-key
                - name: RIGHTSIZER_SSH_KEY_FILE
                  value: /credentials/ssh-key
                - name: RIGHTSIZER_SSH_KNOWN_HOSTS_FILE
                  value: /credentials/known-hosts
              resources:
                limits:
                  memory: 2Gi
                requests:
                  cpu: 250m
                  memory: 256Mi
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
              terminationMessagePolicy: FallbackToLogsOnError
              volumeMounts:
                - name: scratch
                  mountPath: /tmp
                - name: credentials
                  mountPath: /credentials
                  readOnly: true
          volumes:
            - name: scratch
              emptyDir:
                sizeLimit: 2Gi
            - name: credentials
              secret:
                secretName: "rightsizer"
                # 0440
                defaultMode: 288
