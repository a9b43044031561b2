# A key is `global`, or the name of a schedule or a backup. Values are as for Velero's maintenance Jobs.
apiVersion: v1
kind: ConfigMap
metadata:
  name: restow-jobs
  namespace: velero
  labels:
    app.kubernetes.io/name: restow
data:
  global: |
    {"podResources": {"cpuRequest": "500m", "memoryRequest": "512Mi"}}
