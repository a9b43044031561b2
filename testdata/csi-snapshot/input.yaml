# Velero saved this claim in a CSI snapshot. The tarball notes where the data is.
# Only a restore into a cluster can bring that data back, and the YAML says so.
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: orders, namespace: shop, annotations: {velero.io/volume-snapshot-name: velero-orders}}
spec: {volumeName: disk, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  csi: {driver: disks.example, volumeHandle: disk-1}
  persistentVolumeReclaimPolicy: Delete
  claimRef: {namespace: shop, name: orders}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshot
metadata: {name: velero-orders, namespace: shop}
spec: {source: {persistentVolumeClaimName: orders}}
status: {boundVolumeSnapshotContentName: content-1, readyToUse: true, restoreSize: 5Gi}
---
apiVersion: snapshot.storage.k8s.io/v1
kind: VolumeSnapshotContent
metadata: {name: content-1}
spec:
  driver: disks.example
  deletionPolicy: Retain
  source: {volumeHandle: disk-1}
  volumeSnapshotRef: {namespace: shop, name: velero-orders}
status: {snapshotHandle: snap-1, readyToUse: true}
