# An account loses every generated token, and nothing else.
apiVersion: v1
kind: ServiceAccount
metadata: {name: robot, namespace: shop}
secrets: [{name: robot-token-x7k2q}, {name: pull}, {name: robot-token-b2b2b}]
---
# Only the cluster that signed a token accepts it, so a generated one stays behind.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata: {name: robot-token-x7k2q, namespace: shop, annotations: {kubernetes.io/service-account.name: robot}}
data: {token: eA==}
---
# One that someone named comes back empty, for the target to fill in.
apiVersion: v1
kind: Secret
type: kubernetes.io/service-account-token
metadata:
  name: ci
  namespace: shop
  annotations: {kubernetes.io/service-account.name: robot, kubernetes.io/service-account.uid: old}
data: {token: eA==}
---
# This is no token, whatever its name suggests.
apiVersion: v1
kind: Secret
metadata: {name: robot-token-z9z9z, namespace: shop}
data: {password: eA==}
