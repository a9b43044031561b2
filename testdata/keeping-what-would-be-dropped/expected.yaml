---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  clusterIP: "10.0.0.9"
  clusterIPs:
  - "10.0.0.9"
  ports:
  - nodePort: 30080
    port: 80
  type: NodePort
---
apiVersion: batch/v1
kind: Job
metadata:
  name: broken
  namespace: shop
spec:
  template:
    spec:
      containers:
      - image: registry.example/load:1
        name: main
      restartPolicy: Never
