# A tarball is still a backup: it keeps UIDs, owners, addresses and status, by which its restore decides.
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop, uid: 0b0e7a52-6f0e-4c59-9d53-0d3a4a1f6c11}
spec: {type: NodePort, clusterIP: 10.0.0.9, ports: [{port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: owned
  namespace: shop
  ownerReferences: [{apiVersion: v1, kind: Service, name: web, uid: 0b0e7a52-6f0e-4c59-9d53-0d3a4a1f6c11}]
---
apiVersion: batch/v1
kind: Job
metadata: {name: done, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: load}]}}}
status: {completionTime: "2024-01-01T00:00:00Z"}
---
# What no restore would want is left out at once.
{apiVersion: v1, kind: Event, metadata: {name: old, namespace: shop}}
