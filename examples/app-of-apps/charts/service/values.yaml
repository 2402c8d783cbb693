resources:
  requests:
    cpu: 1
    memory: 1Gi
