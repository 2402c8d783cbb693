environments:
  prod:
    clusters: [prod]
    roots: [{path: clusters/prod}]
  staging:
    clusters: [staging]
    roots: [{path: clusters/staging}]
