# With this, a restore that is under way outlives its pod.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: restow-state
  labels:
    app.kubernetes.io/name: restow
    velero.io/exclude-from-backup: "true"
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
