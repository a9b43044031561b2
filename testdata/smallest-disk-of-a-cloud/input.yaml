# Alibaba Cloud makes no disk under 20Gi, so the first claim is raised.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: small, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: large, namespace: shop}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Ti}}}
