---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: robot
  namespace: shop
secrets:
- name: pull
---
apiVersion: v1
data: {}
kind: Secret
metadata:
  annotations:
    kubernetes.io/service-account.name: robot
  name: ci
  namespace: shop
type: kubernetes.io/service-account-token
---
apiVersion: v1
data:
  password: eA==
kind: Secret
metadata:
  name: robot-token-z9z9z
  namespace: shop
