---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: coupons.shop.example
spec:
  conversion:
    strategy: Webhook
    webhook:
      clientConfig:
        service:
          name: hooks
          namespace: stage
      conversionReviewVersions:
      - v1
  group: shop.example
  names:
    kind: Coupon
    plural: coupons
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        type: object
    served: true
    storage: true
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    kubernetes.io/metadata.name: stage
  name: stage
---
apiVersion: v1
kind: PersistentVolume
metadata:
  name: disk
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: "5Gi"
  claimRef:
    name: data
    namespace: stage
  csi:
    driver: disks.example
    nodeStageSecretRef:
      name: key
      namespace: stage
    volumeHandle: disk-1
  persistentVolumeReclaimPolicy: Retain
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  annotations:
    meta.helm.sh/release-namespace: stage
  name: shop-views
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: view
subjects:
- kind: ServiceAccount
  name: web
  namespace: stage
- kind: ServiceAccount
  name: web
  namespace: shopping
- kind: User
  name: system:serviceaccount:stage:web
- kind: Group
  name: system:serviceaccounts:stage
- kind: User
  name: shop
---
apiVersion: v1
data:
  url: cG9zdGdyZXM6Ly9tZTpwd0BkYi5zaG9wLnN2Yy94
kind: Secret
metadata:
  name: login
  namespace: stage
---
apiVersion: v1
data:
  database: db.shop.svc.cluster.local
  site: www.shop.example
kind: ConfigMap
metadata:
  name: web
  namespace: stage
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: peers
  namespace: stage
spec:
  ingress:
  - from:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: stage
          team: shop
    - namespaceSelector:
        matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values:
          - stage
          - blog
  podSelector: {}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata:
  name: v1.stock.example
spec:
  group: stock.example
  groupPriorityMinimum: 1000
  service:
    name: stock
    namespace: stage
  version: v1
  versionPriority: 10
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: pricing
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    service:
      name: hooks
      namespace: stage
  name: pricing.shop.example
  sideEffects: None
