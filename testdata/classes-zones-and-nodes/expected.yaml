---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: PersistentVolume
metadata:
  labels:
    topology.kubernetes.io/zone: north-2b__east-1c
  name: disk
spec:
  nodeAffinity:
    required:
      nodeSelectorTerms:
      - matchExpressions:
        - key: topology.disks.example/zone
          operator: In
          values:
          - north-2b
        - key: kubernetes.io/hostname
          operator: In
          values:
          - new-node
        - key: rack
          operator: In
          values:
          - east-1a
  persistentVolumeReclaimPolicy: Retain
  storageClassName: fast
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations:
    volume.beta.kubernetes.io/storage-class: fast
    volume.kubernetes.io/selected-node: new-node
  name: on-a-mapped-node
  namespace: shop
spec: {}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  annotations: {}
  name: on-another-node
  namespace: shop
spec:
  storageClassName: io1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
spec:
  template:
    spec:
      containers:
      - image: new.example/db:16
        name: db
      initContainers:
      - image: new.example/init
        name: init
      nodeName: new-node
      nodeSelector:
        topology.kubernetes.io/zone: north-2b
      volumes:
      - ephemeral:
          volumeClaimTemplate:
            spec:
              storageClassName: fast
        name: scratch
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      storageClassName: fast
