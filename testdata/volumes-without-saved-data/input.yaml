# A retained volume comes back, and is offered to its claim again.
apiVersion: v1
kind: PersistentVolume
metadata: {name: retained, annotations: {pv.kubernetes.io/bound-by-controller: "yes"}}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  csi: {driver: disks.example, volumeHandle: disk-1}
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: shop, name: orders, uid: old, resourceVersion: "7"}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: orders, namespace: shop, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: retained, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
# This disk went with the source cluster. Its claim comes back empty, which is a warning.
apiVersion: v1
kind: PersistentVolume
metadata: {name: deleted}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  csi: {driver: disks.example, volumeHandle: disk-2}
  persistentVolumeReclaimPolicy: Delete
  claimRef: {namespace: shop, name: cache, uid: old}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: cache, namespace: shop, annotations: {pv.kubernetes.io/bind-completed: "yes"}}
spec: {volumeName: deleted, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
