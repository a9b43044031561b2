- item: namespaces/blue
  outcome: written
  destination: namespaces/green
  actions:
  - map-namespaces
- item: namespaces/green
  outcome: written
  destination: namespaces/blue
  actions:
  - map-namespaces
- item: rolebindings.rbac.authorization.k8s.io/blue/views
  outcome: written
  destination: rolebindings.rbac.authorization.k8s.io/green/views
  actions:
  - map-namespaces
