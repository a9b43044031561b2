apiVersion: v1
kind: PersistentVolume
metadata: {name: disk, labels: {topology.kubernetes.io/zone: east-1a__east-1c}}
spec:
  storageClassName: gp2
  persistentVolumeReclaimPolicy: Retain
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - {key: topology.disks.example/zone, operator: In, values: [east-1a]}
        - {key: kubernetes.io/hostname, operator: In, values: [old-node]}
        - {key: rack, operator: In, values: [east-1a]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: on-a-mapped-node
  annotations: {volume.kubernetes.io/selected-node: old-node, volume.beta.kubernetes.io/storage-class: gp2}
spec: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: on-another-node, annotations: {volume.kubernetes.io/selected-node: other}}
spec: {storageClassName: io1}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: gp2}}]
  template:
    spec:
      nodeName: old-node
      nodeSelector: {topology.kubernetes.io/zone: east-1a}
      initContainers: [{name: init, image: old.example/init}]
      containers: [{name: db, image: "old.example/db:16"}]
      volumes: [{name: scratch, ephemeral: {volumeClaimTemplate: {spec: {storageClassName: gp2}}}}]
