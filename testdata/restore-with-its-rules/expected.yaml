---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    velero.io/backup-name: stdin
    velero.io/restore-name: drill
  name: shop
---
apiVersion: apps/v1
kind: Deployment
metadata:
  annotations:
    restow.io/paused: '{"spec": {"replicas": 1}}'
  labels:
    app: web
    restow.io/paused: "true"
    velero.io/backup-name: stdin
    velero.io/restore-name: drill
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
      - env:
        - name: SEND_MAIL
          value: "false"
        image: web
        name: web
