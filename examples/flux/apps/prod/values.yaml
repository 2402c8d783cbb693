apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: shop
spec:
  values:
    replicas: 6
    resources:
      requests:
        cpu: "2" # a guess from launch day
