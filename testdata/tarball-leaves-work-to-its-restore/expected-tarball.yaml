---
apiVersion: v1
kind: ConfigMap
metadata:
  name: owned
  namespace: stage
  ownerReferences:
  - apiVersion: v1
    kind: Service
    name: web
    uid: "0b0e7a52-6f0e-4c59-9d53-0d3a4a1f6c11"
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: stage
  uid: "0b0e7a52-6f0e-4c59-9d53-0d3a4a1f6c11"
notes:
  sourceNamespace: shop
spec:
  clusterIP: "10.0.0.9"
  ports:
  - nodePort: 30080
    port: 80
  type: NodePort
---
apiVersion: batch/v1
kind: Job
metadata:
  name: done
  namespace: stage
spec:
  template:
    spec:
      containers:
      - image: load
        name: main
      restartPolicy: Never
status:
  completionTime: '2024-01-01T00:00:00Z'
---
options:
  preserveNodePorts: true
