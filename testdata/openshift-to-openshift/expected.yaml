---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: securitycontextconstraints.security.openshift.io
spec:
  group: security.openshift.io
  names:
    kind: SecurityContextConstraints
    plural: securitycontextconstraints
  scope: Cluster
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
---
apiVersion: v1
kind: Namespace
metadata:
  annotations:
    openshift.io/sa.scc.uid-range: 1000/1
  name: queue
---
apiVersion: v1
kind: Namespace
metadata:
  annotations: {}
  name: shop
---
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: db
runAsUser:
  type: MustRunAs
  uid: 26
---
apiVersion: v1
kind: Pod
metadata:
  annotations: {}
  name: web
  namespace: shop
spec:
  containers:
  - image: registry.example/web:1
    name: web
    securityContext:
      runAsNonRoot: true
  securityContext: {}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: db
  namespace: shop
spec:
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
    spec:
      containers:
      - image: registry.example/db:1
        name: db
      securityContext:
        runAsUser: 26
