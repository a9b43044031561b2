---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: paying
  namespace: shop
spec:
  entrypoint: pay
