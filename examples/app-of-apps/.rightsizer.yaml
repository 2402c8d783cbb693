environments:
  prod:
    clusters: [prod]
    roots: [{chart: charts/apps, release: apps, values: [charts/apps/values-prod.yaml]}]
  staging:
    clusters: [staging]
    roots: [{chart: charts/apps, release: apps, values: [charts/apps/values-staging.yaml]}]
