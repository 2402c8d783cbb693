# The deployers' kinds that are read from a cluster, each with the fields of its `spec` that a snapshot may hold.
# A bare key keeps a field whole, and `{}` keeps only that it is there. In a list, the keys are those of each item.
# Free text among these (values, parameters, patches, variables and URLs) is then filtered by `snapshot/withhold.rs`.

- group: argoproj.io
  kind: Application
  spec:
    project:
    destination: {namespace, name, server}
    source: &source
      repoURL:
      path:
      targetRevision:
      chart:
      ref:
      directory: {recurse, include, exclude, jsonnet: {}}
      plugin: {name}
      kustomize: {namePrefix, nameSuffix, namespace, components, images, replicas, patches, ignoreMissingComponents,
        commonAnnotations: {rightsizer.dev/ignore}}
      helm: {releaseName, namespace, valueFiles, ignoreMissingValueFiles, fileParameters, kubeVersion, values,
        valuesObject, parameters, apiVersions, skipSchemaValidation}
    sources: *source
    sourceHydrator: {drySource: *source, syncSource: {targetBranch, path}}
    syncPolicy: {automated: {enabled}, syncOptions}
    ignoreDifferences: {kind, name, namespace, jsonPointers, jqPathExpressions}

- group: kustomize.toolkit.fluxcd.io
  kind: Kustomization
  spec: {path, targetNamespace, namePrefix, nameSuffix, components, images, patches, suspend, ignoreMissingComponents,
    sourceRef: &reference {apiVersion, kind, name, namespace},
    kubeConfig: {},
    commonMetadata: {annotations: {rightsizer.dev/ignore}},
    postBuild: {substitute, substituteFrom: {kind, name, optional}, substituteStrategy}}

# Its values are read from git, never from the cluster.
- group: helm.toolkit.fluxcd.io
  kind: HelmRelease
  spec: {releaseName, targetNamespace, storageNamespace, suspend,
    chart: {spec: {chart, version, valuesFiles, sourceRef: *reference}},
    chartRef: *reference,
    kubeConfig: {},
    valuesFrom: {kind, name, valuesKey, targetPath, optional}}

- group: source.toolkit.fluxcd.io
  kind: GitRepository
  spec: &repository {url, type, ref, include, ignore, sparseCheckout, suspend, chart, version, sourceRef}
- {group: source.toolkit.fluxcd.io, kind: HelmRepository, spec: *repository}
- {group: source.toolkit.fluxcd.io, kind: OCIRepository, spec: *repository}
- {group: source.extensions.fluxcd.io, kind: ArtifactGenerator, spec: {sources, artifacts}}
