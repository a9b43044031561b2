---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Pod
metadata:
  annotations:
    post.hook.restore.velero.io/command: '["/bin/replay", "--all"]'
  name: load-x7k2q
  namespace: shop
spec:
  containers:
  - image: load
    name: main
  restartPolicy: Never
---
apiVersion: v1
kind: Pod
metadata:
  labels:
    app: web
  name: web
  namespace: shop
spec:
  containers:
  - image: web
    name: web
  initContainers:
  - image: tools
    name: warm-cache
  - image: web
    name: migrate
