---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotContent
metadata:
  name: content-1
spec:
  deletionPolicy: Retain
  driver: disks.example
  source:
    volumeHandle: disk-1
  volumeSnapshotRef:
    name: velero-orders
    namespace: shop
status:
  readyToUse: true
  snapshotHandle: snap-1
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata:
  name: velero-orders
  namespace: shop
notes:
  volumeData:
    details:
      claim: orders
      content: content-1
      mode: ''
      restoreSize: "5Gi"
    driver: disks.example
    holder: velero-orders
    method: csi
    snapshot: snap-1
spec:
  source:
    persistentVolumeClaimName: orders
status:
  boundVolumeSnapshotContentName: content-1
  readyToUse: true
  restoreSize: "5Gi"
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: disk
notes:
  volumeData:
    details:
      claim: orders
      content: content-1
      mode: ''
      restoreSize: "5Gi"
    driver: disks.example
    holder: velero-orders
    method: csi
    snapshot: snap-1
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
  persistentVolumeReclaimPolicy: Delete
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    velero.io/volume-snapshot-name: velero-orders
  name: orders
  namespace: shop
notes:
  volumeData:
    details:
      claim: orders
      content: content-1
      mode: ''
      restoreSize: "5Gi"
    driver: disks.example
    holder: velero-orders
    method: csi
    snapshot: snap-1
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: "5Gi"
  volumeName: disk
