---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
data:
  login.json: eyJkYXRhYmFzZSI6IHsiaG9zdCI6ICJkYi5zdGFnZS5leGFtcGxlIiwgInBhc3N3b3JkIjogIngifX0=
kind: Secret
metadata:
  name: web
  namespace: shop
---
apiVersion: v1
data:
  app.yaml: |
    # The shop's settings.
    database:
      host: "db.stage.example"  # The primary.
      port: 5432
    version: 1.10
    peers:
    - a.prod.example
    - "b.stage.example"
    "drill": true
  flags.json: |
    {
      "database": {"host": "db.stage.example"},
      "ratio": 0.50,
      "drill": true
    }
  start.sh: 'exec web --mode: ['
kind: ConfigMap
metadata:
  annotations:
    team: shop
  name: web
  namespace: shop
