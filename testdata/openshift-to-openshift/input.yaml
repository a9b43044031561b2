# The target assigns a range of its own, and would refuse the IDs of this one.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  annotations:
    openshift.io/sa.scc.mcs: s0:c26,c15
    openshift.io/sa.scc.supplemental-groups: 1000680000/10000
    openshift.io/sa.scc.uid-range: 1000680000/10000
---
# A range that someone set by hand stays.
{apiVersion: v1, kind: Namespace, metadata: {name: queue, annotations: {openshift.io/sa.scc.uid-range: 1000/1}}}
---
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, annotations: {openshift.io/scc: restricted-v2}}
spec:
  securityContext: {fsGroup: 1000680000, seLinuxOptions: {level: "s0:c26,c15"}}
  containers: [{name: web, image: registry.example/web:1, securityContext: {runAsUser: 1000680000, runAsNonRoot: true}}]
---
# Only the ID from the range goes.
apiVersion: apps/v1
kind: Deployment
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      securityContext: {runAsUser: 26, fsGroup: 1000680001}
      containers: [{name: db, image: registry.example/db:1}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: securitycontextconstraints.security.openshift.io}
spec:
  group: security.openshift.io
  names: {kind: SecurityContextConstraints, plural: securitycontextconstraints}
  scope: Cluster
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
# It is written before the Pods that it admits.
{apiVersion: security.openshift.io/v1, kind: SecurityContextConstraints, metadata: {name: db}, runAsUser: {type: MustRunAs, uid: 26}}
