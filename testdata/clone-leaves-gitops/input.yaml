# What is mapped loses the marks by which Argo CD and Flux prune. What is not mapped keeps them.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux-system}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: shop
  labels: {team: blue}
  annotations: {argocd.argoproj.io/tracking-id: "shop:/ConfigMap:shop/web"}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: web
  namespace: blog
  annotations: {argocd.argoproj.io/tracking-id: "blog:/ConfigMap:blog/web"}
