apps:
  - name: web
  - name: api
