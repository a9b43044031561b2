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
    note: stays
  name: web
  namespace: shop
spec:
  containers:
  - image: web
    name: web
    volumeMounts:
    - mountPath: /cache
      name: default-token-cache
  volumes:
  - emptyDir: {}
    name: default-token-cache
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  annotations:
    note: stays
  name: web
  namespace: shop
spec:
  maxReplicas: 5
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
---
apiVersion: batch/v1
kind: Job
metadata:
  labels:
    team: blue
  name: load
  namespace: shop
spec:
  template:
    metadata:
      labels:
        team: blue
    spec:
      containers:
      - image: load
        name: main
      restartPolicy: Never
