---
apiVersion: v1
kind: Namespace
metadata:
  name: stage
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    k8s.v1.cni.cncf.io/networks: '[{"name":"storage","namespace":"stage"}]'
  name: mapped
  namespace: stage
spec:
  containers:
  - image: web
    name: web
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    image.openshift.io/triggers: '[{"from": {"namespace": "shop"'
    k8s.v1.cni.cncf.io/networks: '[ {"namespace": "infra",  "name": "storage"} ]'
  name: untouched
  namespace: stage
spec:
  containers:
  - image: web
    name: web
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    image.openshift.io/triggers: '[{"from":{"kind":"ImageStreamTag","name":"shop:1","namespace":"stage"},"fieldPath":"spec.x"},{"from":{"kind":"ImageStreamTag","name":"base:1","namespace":"openshift"},"fieldPath":"spec.y"}]'
  name: web
  namespace: stage
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      annotations:
        k8s.v1.cni.cncf.io/networks: '[{"name":"shop","namespace":"stage"},{"name":"local"}]'
      labels:
        app: web
    spec:
      containers:
      - image: web
        name: web
