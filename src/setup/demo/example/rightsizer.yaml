# All of this file is optional. Without it, each namespace is an environment.
environments:
  prod:
    apps: [{path: overlays/prod}, {path: payments/prod}]
    policy:
      memory: {headroom: 10%}
  staging:
    apps: [{path: overlays/staging}]
pullRequests: {dashboard: true}
# Made up for the demo. Without prices, reports give cores and GiB only.
prices: {perCoreMonth: 24, perGiBMonth: 3, currency: USD}
