{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
# Comments, layout and the spelling of other values stay. The script is not a document, and is passed over.
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop, annotations: {old.example/a: "1", old.example/b: "2", team: shop}}
data:
  app.yaml: |
    # The shop's settings.
    database:
      host: db.prod.example  # The primary.
      port: 5432
    version: 1.10
    mail:
      enabled: on
    peers:
    - a.prod.example
  flags.json: |
    {
      "database": {"host": "db.prod.example"},
      "ratio": 0.50
    }
  start.sh: "exec web --mode: ["
---
# It holds {"database": {"host": "db.prod.example", "password": "x"}}.
apiVersion: v1
kind: Secret
metadata: {name: web, namespace: shop}
data: {login.json: eyJkYXRhYmFzZSI6IHsiaG9zdCI6ICJkYi5wcm9kLmV4YW1wbGUiLCAicGFzc3dvcmQiOiAieCJ9fQ==}
