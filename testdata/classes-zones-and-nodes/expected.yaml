---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: velero
---
apiVersion: v1
kind: PersistentVolume
metadata:
  labels:
    topology.kubernetes.io/zone: north-2b__east-1c
  name: disk
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: "5Gi"
  csi:
    driver: disks.example
    volumeHandle: disk-1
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
  name: on-another-node
  namespace: shop
spec:
  accessModes:
  - ReadWriteOnce
  resources:
    requests:
      storage: "5Gi"
  storageClassName: io1
---
apiVersion: v1
data:
  settings.json: |
    {"loadAffinity": [{"storageClass": "fast", "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "new-node"}}}]}
kind: ConfigMap
metadata:
  name: node-agent-config
  namespace: velero
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  namespace: shop
spec:
  selector:
    matchLabels:
      app: db
  template:
    metadata:
      labels:
        app: db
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
              accessModes:
              - ReadWriteOnce
              resources:
                requests:
                  storage: "1Gi"
              storageClassName: fast
        name: scratch
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: "5Gi"
      storageClassName: fast
