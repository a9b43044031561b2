---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    was: blue
  name: green
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    was: green
  name: blue
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: views
  namespace: green
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- kind: ServiceAccount
  name: robot
  namespace: blue
