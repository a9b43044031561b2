# OpenShift's image triggers and Multus' networks are JSON in an annotation. Only their namespaces change.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
  annotations:
    image.openshift.io/triggers: >-
      [{"from": {"kind": "ImageStreamTag", "name": "shop:1", "namespace": "shop"}, "fieldPath": "spec.x"},
      {"from": {"kind": "ImageStreamTag", "name": "base:1", "namespace": "openshift"}, "fieldPath": "spec.y"}]
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web}
      annotations: {k8s.v1.cni.cncf.io/networks: '[{"name": "shop", "namespace": "shop"}, {"name": "local"}]'}
    spec: {containers: [{name: web, image: web}]}
---
apiVersion: v1
kind: Pod
metadata:
  name: mapped
  namespace: shop
  annotations: {k8s.v1.cni.cncf.io/networks: '[{"name": "storage", "namespace": "shop"}]'}
spec: {containers: [{name: web, image: web}]}
---
# JSON in which nothing is mapped keeps its very text, and so does text that is not JSON.
apiVersion: v1
kind: Pod
metadata:
  name: untouched
  namespace: shop
  annotations:
    k8s.v1.cni.cncf.io/networks: '[ {"namespace": "infra",  "name": "storage"} ]'
    image.openshift.io/triggers: '[{"from": {"namespace": "shop"'
spec: {containers: [{name: web, image: web}]}
