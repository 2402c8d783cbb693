clusters:
  prod-eu: {labels: {env: prod}}
  prod-us: {labels: {env: prod}}
  test-eu: {labels: {env: test}}
environments:
  prod: {clusters: [prod-*]}
  test: {clusters: [test-*]}
