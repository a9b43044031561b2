apiVersion: velero.io/v1
kind: Restore
metadata: {name: drill, namespace: velero}
spec:
  backupName: golden
  labelSelector: {matchLabels: {app: web}}
  resourceModifier: {kind: ConfigMap, name: drill-rules}
  paused: true
---
apiVersion: v1
kind: ConfigMap
metadata: {name: drill-rules}
data:
  rules.yaml: |
    version: v1
    resourceModifierRules:
    - conditions: {groupResource: deployments.apps}
      patches:
      - {operation: replace, path: /spec/replicas, value: 1}
      - {operation: replace, path: /spec/template/spec/containers/0/env/0/value, value: false}
