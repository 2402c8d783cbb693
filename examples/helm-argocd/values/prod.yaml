replicas: 6
resources:
  requests:
    cpu: "2" # a guess from launch day
