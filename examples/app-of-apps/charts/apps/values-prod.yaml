apps:
  - name: web
    values:
      resources:
        requests:
          cpu: 4 # a guess from launch day
          memory: 4Gi
  - name: api
