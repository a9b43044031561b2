# A zone is mapped only under a zone's key, so `rack` stays. The disk itself does not move, which is a warning.
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk, labels: {topology.kubernetes.io/zone: east-1a__east-1c}}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  csi: {driver: disks.example, volumeHandle: disk-1}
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
# A claim keeps its selected node only if that node is mapped.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: on-a-mapped-node
  namespace: shop
  annotations: {volume.kubernetes.io/selected-node: old-node, volume.beta.kubernetes.io/storage-class: gp2}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: on-another-node, namespace: shop, annotations: {volume.kubernetes.io/selected-node: other}}
spec: {storageClassName: io1, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
---
# The mappings reach pod templates, claim templates and ephemeral volumes.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  selector: {matchLabels: {app: db}}
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: gp2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 5Gi}}}
  template:
    metadata: {labels: {app: db}}
    spec:
      nodeName: old-node
      nodeSelector: {topology.kubernetes.io/zone: east-1a}
      initContainers: [{name: init, image: old.example/init}]
      containers: [{name: db, image: "old.example/db:16"}]
      volumes:
      - name: scratch
        ephemeral:
          volumeClaimTemplate:
            spec: {storageClassName: gp2, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---
# They also reach the JSON in the settings of Velero's node agent.
apiVersion: v1
kind: ConfigMap
metadata: {name: node-agent-config, namespace: velero}
data:
  settings.json: |
    {"loadAffinity": [{"storageClass": "gp2", "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": "old-node"}}}]}
