---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: batch/v1
kind: Job
metadata:
  name: running
  namespace: shop
spec:
  template:
    spec:
      containers:
      - image: registry.example/load:1
        name: main
      restartPolicy: Never
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata:
  name: paying
  namespace: shop
spec:
  entrypoint: pay
