# Each name is mapped once, so two namespaces can change places.
{apiVersion: v1, kind: Namespace, metadata: {name: blue, labels: {was: blue}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: green, labels: {was: green}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: views, namespace: blue}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{kind: ServiceAccount, namespace: green, name: robot}]
