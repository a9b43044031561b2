# With these options, a Service keeps its address and its node port, and a failed Job runs again.
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {type: NodePort, clusterIP: 10.0.0.9, clusterIPs: [10.0.0.9], ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: broken, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}}}
status: {conditions: [{type: Failed, status: "True"}]}
