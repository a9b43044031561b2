---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: PersistentVolume
metadata:
  annotations: {}
  name: retained
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: "5Gi"
  claimRef:
    name: orders
    namespace: shop
  csi:
    driver: disks.example
    volumeHandle: disk-1
  persistentVolumeReclaimPolicy: Retain
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {}
  name: cache
  namespace: shop
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: "5Gi"
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {}
  name: orders
  namespace: shop
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: "5Gi"
  volumeName: retained
