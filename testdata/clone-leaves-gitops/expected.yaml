---
apiVersion: v1
kind: Namespace
metadata:
  name: blog
---
apiVersion: v1
kind: Namespace
metadata:
  labels: {}
  name: shop-copy
---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations:
    argocd.argoproj.io/tracking-id: blog:/ConfigMap:blog/web
  name: web
  namespace: blog
---
apiVersion: v1
kind: ConfigMap
metadata:
  annotations: {}
  labels:
    team: blue
  name: web
  namespace: shop-copy
