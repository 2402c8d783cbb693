files:
  base/kustomization.yaml: |
    resources: [web.yaml]
  base/web.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
      labels:
        tier: front
    spec:
      template:
        spec:
          containers:
            - name: app
              image: example/app:1
              args: [serve]
              env:
                - {name: A, value: a}
                - {name: B, value: b}
              resources:
                requests: {cpu: "2", memory: 1Gi}
            - name: log
              image: example/log:1
    ---
    apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata: {name: web}
    spec:
      scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
---
name: an autoscaler follows its workload's new name, and a VPA does not
app: |
  resources: [../base, vpa.yaml]
  namespace: prod
  namePrefix: eu-
  nameSuffix: -v2
files:
  app/vpa.yaml: |
    apiVersion: autoscaling.k8s.io/v1
    kind: VerticalPodAutoscaler
    metadata: {name: web}
    spec:
      targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
gives:
  Deployment/eu-web-v2/metadata/namespace: prod
  HorizontalPodAutoscaler/eu-web-v2/spec/scaleTargetRef/name: eu-web-v2
  VerticalPodAutoscaler/eu-web-v2/spec/targetRef/name: web
---
name: only kinds that kustomize knows to be cluster-scoped go without the namespace
app: |
  resources: [list.yaml]
  namespace: prod
files:
  app/list.yaml: |
    apiVersion: v1
    kind: List
    items:
      - {apiVersion: v1, kind: Namespace, metadata: {name: old}}
      - {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: reader}}
      - {apiVersion: cert-manager.io/v1, kind: ClusterIssuer, metadata: {name: acme}}
      - apiVersion: v1
        kind: ConfigMap
        metadata: {name: local, annotations: {config.kubernetes.io/local-config: "true"}}
gives:
  Namespace/prod/metadata: {name: prod}
  ClusterRole/reader/metadata/namespace: absent
  ClusterIssuer/acme/metadata/namespace: prod
  ConfigMap/local: absent
---
name: a merge moves the containers that it names to the front
app: |
  resources: [../base]
  patches: [{path: size.yaml}]
files:
  app/size.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec:
      template:
        spec:
          containers:
            - {name: log, resources: {requests: {cpu: 50m}}}
gives:
  Deployment/web/spec/template/spec/containers/0: {name: log, image: "example/log:1", resources: {requests: {cpu: 50m}}}
  Deployment/web/spec/template/spec/containers/1/name: app
---
name: directives and nulls delete, and a number takes the quotes of the value that it replaces
app: |
  resources: [../base]
  patchesStrategicMerge:
    - |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        template:
          spec:
            containers:
              - {name: log, $patch: delete}
              - name: app
                args: [run]
                env: [{$patch: replace}, {name: C, value: c}]
                resources: {requests: {cpu: 1, memory: null}}
    - |
      {$patch: delete, apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}}
gives:
  Deployment/web/spec/template/spec/containers:
    - {name: app, image: "example/app:1", args: [run], env: [{name: C, value: c}], resources: {requests: {cpu: "1"}}}
  HorizontalPodAutoscaler/web: absent
---
name: replacing one item or a whole object changes no value
app: |
  resources: [../base]
  patches:
    - patch: |
        apiVersion: apps/v1
        kind: Deployment
        metadata: {name: web}
        spec: {template: {spec: {containers: [{name: log, image: other, $patch: replace}]}}}
    - patch: |
        {$patch: replace, apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 5}}
gives:
  Deployment/web/spec/template/spec/containers/0: {name: log, image: "example/log:1"}
  Deployment/web/spec/replicas: absent
---
name: a custom kind's lists are replaced
app: |
  resources: [rollout.yaml]
  patches:
    - target: {kind: Rollout}
      patch: |
        kind: any
        metadata: {name: any}
        spec: {template: {spec: {containers: [{name: app, resources: {requests: {cpu: 1}}}]}}}
files:
  app/rollout.yaml: |
    apiVersion: argoproj.io/v1alpha1
    kind: Rollout
    metadata: {name: web}
    spec: {template: {spec: {containers: [{name: app, image: app}, {name: log, image: log}]}}}
gives:
  Rollout/web/spec/template/spec/containers: [{name: app, resources: {requests: {cpu: 1}}}]
---
name: a merge drops a key with no value, and keeps a null that is spelled out
app: |
  resources: [release.yaml]
  patches:
    - patch: |
        {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: shop}, spec: {values: {replicas: 2}}}
files:
  app/release.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata:
      name: shop
      annotations:
        version: 1.10
        note:
    spec:
      values:
        requests:
        limits: null
gives:
  HelmRelease/shop/spec/values: {limits: null, replicas: 2}
  HelmRelease/shop/metadata/annotations: {version: "1.10"}
---
name: with a target, a null label becomes a string
app: |
  resources: [../base]
  patches:
    - target: {labelSelector: "tier in (front, back), !canary"}
      patch: |
        kind: Deployment
        metadata: {name: any, labels: {tier: null}}
gives:
  Deployment/web/metadata/labels: {tier: "null"}
  HorizontalPodAutoscaler/web/metadata/labels: absent
---
name: each stage beats the one before, and patches see names before the prefix
app: |
  resources: [../base]
  namePrefix: eu-
  transformers: [last.yaml, nothing.yaml]
  patchesJson6902:
    - target: {kind: Deployment, name: eu-web}
      patch: '[{"op": "add", "path": "/spec/order/-", "value": "json"}]'
  patches:
    - target: {kind: Deployment, name: eu-web}
      patch: '[{"op": "add", "path": "/spec/order/-", "value": "too early"}]'
    - target: {kind: Deploy.*, name: w.b}
      patch: '[{"op": "add", "path": "/spec/order/-", "value": "patches"}]'
  components: [../part]
files:
  part/kustomization.yaml: |
    kind: Component
    patches:
      - target: {kind: Deployment}
        patch: |
          - {op: add, path: /spec/order, value: [component]}
          - {op: add, path: /spec/paused, value: no}
  app/nothing.yaml: |
    # Only a comment.
  app/last.yaml: |
    # This file wins.
    apiVersion: builtin
    kind: PatchTransformer
    metadata:
      name: first
      annotations: {note: kept out of the result}
    target: {group: apps, kind: Deployment, name: eu-web}
    patch: |
      - {op: test, path: /spec/template/spec/containers/1/name, value: log}
      - {op: add, path: /spec/order/-, value: transformer}
    ---
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: second}
    target: {kind: Deployment, name: eu-web}
    patch: |
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: eu-web}
      spec:
        template:
          spec:
            containers:
              - name: app
              - {name: log, resources: {requests: {memory: 64Mi}}}
gives:
  Deployment/eu-web/spec/order: [component, patches, json, transformer]
  Deployment/eu-web/spec/paused: false
  Deployment/eu-web/metadata/annotations: absent
  Deployment/eu-web/spec/template/spec/containers/1/resources: {requests: {memory: 64Mi}}
---
name: a JSON patch is lenient where kustomize is
app: |
  resources: [../base]
  patches:
    - target: {kind: Deployment}
      patch: |
        - {op: replace, path: /spec/replicas, value: 4}
        - {op: add, path: /metadata/annotations/a~1b, value: 1}
        - {op: copy, from: /spec/template/spec/containers/0/resources, path: /spec/template/spec/containers/-1/resources}
        - {op: move, from: /spec/template/spec/containers/0/args, path: /spec/template/spec/containers/0/command}
        - {op: test, path: /spec/missing, value: null}
gives:
  Deployment/web/spec/replicas: 4
  Deployment/web/metadata/annotations: {a/b: "1"}
  Deployment/web/spec/template/spec/containers/1/resources/requests/memory: 1Gi
  Deployment/web/spec/template/spec/containers/0/command: [serve]
---
name: labels, annotations, images and replicas
app: |
  resources: [../base]
  labels: [{pairs: {team: shop}, includeTemplates: true}]
  commonLabels: {env: prod}
  commonAnnotations: {owner: shop}
  replicas: [{name: web, count: 3}]
  images:
    - {name: example/app, newName: "mirror:5000/app", newTag: "2"}
    - {name: ".*/log", digest: "sha256:abc"}
gives:
  Deployment/web/spec/selector: {matchLabels: {env: prod}}
  Deployment/web/spec/template/metadata: {labels: {team: shop, env: prod}, annotations: {owner: shop}}
  Deployment/web/spec/replicas: 3
  Deployment/web/spec/template/spec/containers/0/image: "mirror:5000/app:2"
  Deployment/web/spec/template/spec/containers/1/image: "example/log@sha256:abc"
---
name: a configured reference follows a generated ConfigMap through a merge and its hash
app: |
  resources: [../release]
  namespace: prod
  configMapGenerator: [{name: values, behavior: merge, envs: [more.env]}]
  secretGenerator: [{name: token, literals: ["a='b'"], options: {disableNameSuffixHash: true}}]
files:
  app/more.env: |
    # A comment.
      MODE=<fast>
  release/kustomization.yaml: |
    resources: [release.yaml]
    configurations: [names.yaml]
    configMapGenerator: [{name: values, files: [values.yaml=values.txt]}]
  release/values.txt: |
    replicas: 2
  release/names.yaml: |
    nameReference:
      - kind: ConfigMap
        version: v1
        fieldSpecs: [{kind: HelmRelease, path: spec/valuesFrom/name}]
  release/release.yaml: |
    apiVersion: helm.toolkit.fluxcd.io/v2
    kind: HelmRelease
    metadata: {name: shop}
    spec: {valuesFrom: [{kind: ConfigMap, name: values}]}
gives:
  HelmRelease/shop/spec/valuesFrom/0/name: values-4g65t4mgh9
  ConfigMap/values-4g65t4mgh9/data: {values.yaml: "replicas: 2\n", MODE: <fast>}
  Secret/token/data: {a: Yg==}
---
name: replacements keep the field's type, and vars come last
app: |
  resources: [../base]
  namePrefix: eu-
  replicas: [{name: web, count: 1}]
  configMapGenerator: [{name: size, literals: [cpu=3, replicas=4], options: {disableNameSuffixHash: true}}]
  patches:
    - target: {kind: Deployment}
      patch: '[{"op": "add", "path": "/spec/template/spec/containers/0/args/-", "value": "$(NAME) $$(NAME) $(OTHER)"}]'
  vars: [{name: NAME, objref: {apiVersion: apps/v1, kind: Deployment, name: web}}]
  replacements:
    - source: {kind: ConfigMap, name: size, fieldPath: data.cpu}
      targets:
        - select: {kind: Deployment}
          fieldPaths: ["spec.template.spec.containers.*.resources.requests.cpu"]
          options: {create: true}
        - select: {name: web}
          reject: [{kind: HorizontalPodAutoscaler}]
          fieldPaths: ["spec.template.spec.containers.[name=log].image"]
          options: {delimiter: ":", index: 1}
    - source: {kind: ConfigMap, fieldPath: data.replicas}
      targets: [{select: {kind: Deployment}, fieldPaths: [spec.replicas]}]
gives:
  Deployment/eu-web/spec/replicas: 4
  Deployment/eu-web/spec/template/spec/containers/0/resources/requests/cpu: "3"
  Deployment/eu-web/spec/template/spec/containers/1: {name: log, image: "example/log:3", resources: {requests: {cpu: 3}}}
  Deployment/eu-web/spec/template/spec/containers/0/args/1: eu-web $(NAME) $(OTHER)
---
name: inline transformers run before those in files
app: |
  resources: [../base]
  transformers:
    - prefix.yaml
    - |
      {apiVersion: builtin, kind: PrefixTransformer, metadata: {name: inline}, prefix: a-, fieldSpecs: [{path: metadata/name}]}
files:
  app/prefix.yaml: |
    {apiVersion: builtin, kind: PrefixSuffixTransformer, metadata: {name: file}, prefix: b-, fieldSpecs: [{path: metadata/name}]}
    ---
    {apiVersion: builtin, kind: NamespaceTransformer, metadata: {name: file, namespace: prod}, unsetOnly: true}
gives:
  Deployment/b-a-web/metadata/namespace: prod
---
name: a block of text that ends its file or patch without a line end gets none
app: |
  resources: [script.yaml]
  patches:
    - patch: |
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: script}
        data:
          b: |
            two
files:
  app/script.yaml: |-
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: script}
    data:
      a: |
        one
gives:
  ConfigMap/script/data: {a: one, b: two}
---
name: a missing file
app: "resources: [gone.yaml]"
invalid: app/gone.yaml does not exist
---
name: a cycle
app: "resources: [../other]"
files: {other/kustomization.yaml: "resources: [../app]"}
invalid: makes a cycle
---
name: one object twice
app: "resources: [../base, ../other]"
files: {other/kustomization.yaml: "{resources: [../base], namespace: default}"}
invalid: Deployment default/web comes twice
---
name: a file outside the root
app: "resources: [../base/web.yaml]"
invalid: base/web.yaml is not in or below app
---
name: an empty kustomization
app: "kind: Kustomization\nresources:\n"
invalid: it is empty
---
name: two kustomization files
app: "resources: []"
files: {app/Kustomization: "resources: []"}
invalid: remove one
---
name: a base listed as a component
app: "components: [../base]"
invalid: is no Component
---
name: a patch that uses the name from after the prefix
app: "{resources: [../base], namePrefix: eu-, patches: [{path: size.yaml}]}"
files: {app/size.yaml: "{apiVersion: apps/v1, kind: Deployment, metadata: {name: eu-web}}"}
invalid: "app/size.yaml: the patch for Deployment eu-web has no target"
---
name: a failed test
app: "{resources: [../base], transformers: [size.yaml]}"
files:
  app/size.yaml: |
    apiVersion: builtin
    kind: PatchTransformer
    metadata: {name: web}
    target: {kind: Deployment}
    patch: "- {op: test, path: /spec/template/spec/containers/0/name, value: hunter2}"
invalid: "app/size.yaml: Deployment web: the JSON patch's test of /spec/template/spec/containers/0/name fails"
---
name: a literal with no key
app: "secretGenerator: [{name: token, literals: [hunter2]}]"
invalid: key=value
---
name: a field of the wrong type
app: "secretGenerator: [{name: token, literals: hunter2}]"
declined: unexpected type
---
name: a remote base
app: "resources: ['https://hunter2@git.example.com/base']"
declined: remote
---
name: a chart
app: "helmCharts: [{name: shop}]"
declined: helmCharts
---
name: another schema
app: "{resources: [../base], openapi: {path: schema.json}}"
declined: openapi
---
name: a plugin
app: "{resources: [../base], transformers: [plugin.yaml]}"
files: {app/plugin.yaml: "{apiVersion: example.com/v1, kind: Sed, metadata: {name: sed}}"}
declined: plugin
---
name: a label that kustomize would change in every place that it added it
app: "{resources: [../labelled], labels: [{pairs: {env: prod}}]}"
files: {labelled/kustomization.yaml: "{resources: [../base], commonLabels: {env: dev}}"}
declined: several places
---
name: a replacement inside a string
app: |
  configMapGenerator: [{name: values, literals: ["yaml=cpu: 1"]}]
  replacements: [{sourceValue: "2", targets: [{select: {kind: ConfigMap}, fieldPaths: [data.yaml.cpu]}]}]
declined: into a string
---
name: a repeated key, of which kustomize takes the first in a merge patch
app: "{resources: [../base], patches: [{path: size.yaml}]}"
files:
  app/size.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {replicas: 2}
    spec: {replicas: 3}
declined: "app/size.yaml: line 5 has a repeated key"
---
name: a comment that kustomize takes for a schema
app: "resources: [pod.yaml]"
files:
  app/pod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers: # {"$imagepolicy": "flux-system:web"}
        - name: app
declined: line 5 has a comment in JSON
---
name: a key with no value inside braces
app: "resources: [pod.yaml]"
files: {app/pod.yaml: "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {nodeName: }}"}
declined: inside braces
---
name: a document that kustomize does not see
app: "resources: [pods.yaml]"
files:
  app/pods.yaml: |
    {apiVersion: v1, kind: Pod, metadata: {name: web}}
    ...
    {apiVersion: v1, kind: Pod, metadata: {name: api}}
declined: line 3 has a document
---
name: an image marker beside its value, and a merged key that is overridden
app: "{resources: [pod.yaml], patches: [{path: size.yaml}]}"
files:
  app/pod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      containers:
        - &app
          image: example/app:1 # {"$imagepolicy": "flux-system:web"}
          name: app
          resources: {requests: {cpu: 1}}
        - <<: *app
          name: twin
  app/size.yaml: |
    {apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, resources: {requests: {cpu: 2}}}]}}
gives:
  Pod/web/spec/containers/0/resources/requests/cpu: 2
  Pod/web/spec/containers/1/resources/requests/cpu: 1
---
name: two objects that a patch gives one name
app: |
  resources: [../base]
  configMapGenerator: [{name: one}, {name: two}]
  patches: [{target: {kind: ConfigMap}, patch: "- {op: replace, path: /metadata/name, value: same}"}]
declined: two objects become ConfigMap same
---
name: an annotation that kustomize cannot print
app: "{resources: [../base], commonAnnotations: {'1': one}}"
declined: annotation 1
