---
apiVersion: v1
kind: Namespace
metadata:
  name: stage
---
apiVersion: v1
data:
  host: ZGIuc3RhZ2Uuc3Zj
kind: Secret
metadata:
  name: login
  namespace: stage
---
apiVersion: v1
data:
  cache: cache.stage.svc.cluster.local
  other: my.shop
  site: www.shop.example
  url: postgres://db.stage:5432
kind: ConfigMap
metadata:
  labels:
    part: db.shop
  name: web
  namespace: stage
---
apiVersion: v1
kind: Service
metadata:
  name: db
  namespace: stage
spec:
  ports:
  - port: 5432
