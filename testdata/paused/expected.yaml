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
    restow.io/paused: '{"spec": {"schedulingGates": null}}'
  labels:
    restow.io/paused: "true"
  name: bare
  namespace: shop
spec:
  containers:
  - image: tools
    name: main
  schedulingGates:
  - name: restow.io/paused
---
apiVersion: batch/v1
kind: CronJob
metadata:
  annotations:
    restow.io/paused: '{"spec": {"suspend": null}}'
  labels:
    restow.io/paused: "true"
  name: nightly
  namespace: shop
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - image: load
            name: main
          restartPolicy: Never
  schedule: 0 3 * * *
  suspend: true
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  annotations:
    restow.io/paused: '{"spec": {"template": {"spec": {"nodeSelector": {"restow.io/paused": null}}}}}'
  labels:
    restow.io/paused: "true"
  name: agent
  namespace: shop
spec:
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      labels:
        app: agent
    spec:
      containers:
      - image: agent
        name: agent
      nodeSelector:
        restow.io/paused: "true"
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    restow.io/paused: '{"spec": {"replicas": 3}}'
  labels:
    restow.io/paused: "true"
  name: web
  namespace: shop
spec:
  replicas: 0
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
      - image: web
        name: web
