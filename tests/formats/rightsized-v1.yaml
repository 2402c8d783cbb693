# This file wins over the base and every patch: in an emergency, edit the sizes here.
# rightsizer keeps it up to date. Each `beneath` records the value that a size replaced;
# once someone raises that above both, rightsizer removes its own value.
---
apiVersion: builtin
kind: PatchTransformer
metadata:
  name: deployment.web
  annotations:
    rightsizer.dev/format: "1"
    rightsizer.dev/beneath.app.requests.cpu: "1"
    rightsizer.dev/beneath.app.requests.memory: 1Gi
target:
  kind: Deployment
  name: web
patch: |-
  apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: web
  spec:
    template:
      spec:
        containers:
          - name: log
          - name: app
            resources:
              requests:
                cpu: "2"
                memory: 512Mi
