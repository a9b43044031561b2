- item: clusterroles.rbac.authorization.k8s.io/view
  outcome: skipped
  reason: source-cluster
  message: each cluster makes its own
  actions:
  - source-cluster
- item: clusterrolebindings.rbac.authorization.k8s.io/cluster-admin
  outcome: skipped
  reason: source-cluster
  message: each cluster makes its own
  actions:
  - source-cluster
  warnings:
  - code: bootstrap-skipped
    message: it is labelled as Kubernetes' own, but an add-on or a person made or pinned it. If the target needs
      it, apply it there
- item: clusterrolebindings.rbac.authorization.k8s.io/system:mine
  outcome: written
- item: configmaps/kube-system/aws-auth
  outcome: skipped
  reason: cluster-config
  message: each EKS cluster has its own; --allow cluster-config restores it anyway
  made:
  - namespaces/kube-system
  actions:
  - cluster-config
- item: configmaps/shop/kube-root-ca.crt
  outcome: skipped
  reason: source-cluster
  message: each cluster makes its own
  made:
  - namespaces/shop
  actions:
  - source-cluster
- item: pods/kube-system/etcd-n1
  outcome: skipped
  reason: mirror-pod
  message: it mirrors a file on a node of the source cluster
  actions:
  - pod
- item: services/default/kubernetes
  outcome: skipped
  reason: source-cluster
  message: each cluster makes its own
  made:
  - namespaces/default
  actions:
  - source-cluster
- item: services/shop/kubernetes
  outcome: written
- item: backups.velero.io/velero/old
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: events/shop/old
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: events.events.k8s.io/shop/new
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: ipaddresses.networking.k8s.io/10.0.0.1
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: leases.coordination.k8s.io/shop/leader
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: nodes/n1
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: servicecidrs.networking.k8s.io/kubernetes
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: volumeattachments.storage.k8s.io/csi-1
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: apiservices.apiregistration.k8s.io/v1.apps
  outcome: skipped
  reason: source-cluster
  message: each cluster makes its own
  actions:
  - source-cluster
