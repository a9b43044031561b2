# These record the state of the source cluster, and are never restored.
{apiVersion: v1, kind: Node, metadata: {name: n1}}
---
{apiVersion: v1, kind: Event, metadata: {name: old, namespace: shop}}
---
{apiVersion: events.k8s.io/v1, kind: Event, metadata: {name: new, namespace: shop}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: leader, namespace: shop}}
---
{apiVersion: networking.k8s.io/v1, kind: IPAddress, metadata: {name: 10.0.0.1}}
---
{apiVersion: storage.k8s.io/v1, kind: VolumeAttachment, metadata: {name: csi-1}}
---
{apiVersion: velero.io/v1, kind: Backup, metadata: {name: old, namespace: velero}}
---
# The target makes its own of these.
{apiVersion: networking.k8s.io/v1, kind: ServiceCIDR, metadata: {name: kubernetes}, spec: {cidrs: [10.0.0.0/24]}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt, namespace: shop}}
---
{apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: default}, spec: {ports: [{port: 443}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: view
  labels: {kubernetes.io/bootstrapping: rbac-defaults}
  annotations: {rbac.authorization.kubernetes.io/autoupdate: "true"}
---
# Someone has pinned this one, so leaving it behind is a warning.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: cluster-admin, labels: {kubernetes.io/bootstrapping: rbac-defaults}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.apps, labels: {kube-aggregator.kubernetes.io/automanaged: onstart}}
spec: {group: apps, version: v1, groupPriorityMinimum: 17800, versionPriority: 15}
---
apiVersion: v1
kind: Pod
metadata: {name: etcd-n1, namespace: kube-system, annotations: {kubernetes.io/config.mirror: 5f0c}}
spec: {containers: [{name: etcd, image: etcd}]}
---
# The old cluster's aws-auth could lock everyone out of the new one.
{apiVersion: v1, kind: ConfigMap, metadata: {name: aws-auth, namespace: kube-system}}
---
# These only look alike, and come back.
{apiVersion: v1, kind: Service, metadata: {name: kubernetes, namespace: shop}, spec: {ports: [{port: 443}]}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "system:mine"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
