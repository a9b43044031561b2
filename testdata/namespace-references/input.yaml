# A namespace mapping follows every field that is known to name a namespace.
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
---
# Accounts are mapped, as subjects and in user and group names. `shopping` and the user `shop` are not.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: shop-views, annotations: {meta.helm.sh/release-namespace: shop}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects:
- {kind: ServiceAccount, namespace: shop, name: web}
- {kind: ServiceAccount, namespace: shopping, name: web}
- {kind: User, name: "system:serviceaccount:shop:web"}
- {kind: Group, name: "system:serviceaccounts:shop"}
- {kind: User, name: shop}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: disk}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 5Gi}
  csi: {driver: disks.example, volumeHandle: disk-1, nodeStageSecretRef: {namespace: shop, name: key}}
  persistentVolumeReclaimPolicy: Retain
  claimRef: {namespace: shop, name: data, uid: old}
---
# Of a selector's labels, only kubernetes.io/metadata.name is a namespace's name.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: peers, namespace: shop}
spec:
  podSelector: {}
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop, team: shop}}
    - namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop, blog]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: pricing}
webhooks:
- name: pricing.shop.example
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {service: {namespace: shop, name: hooks}}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.stock.example}
spec:
  group: stock.example
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 10
  service: {namespace: shop, name: stock}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: coupons.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {plural: coupons, kind: Coupon}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
  conversion:
    strategy: Webhook
    webhook: {conversionReviewVersions: [v1], clientConfig: {service: {namespace: shop, name: hooks}}}
---
# Free text is never rewritten. A Service's DNS name in it gets a warning.
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop}
data: {database: db.shop.svc.cluster.local, site: www.shop.example}
---
# The warning on a Secret does not show the value, which is postgres://me:pw@db.shop.svc/x.
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
data: {url: cG9zdGdyZXM6Ly9tZTpwd0BkYi5zaG9wLnN2Yy94}
