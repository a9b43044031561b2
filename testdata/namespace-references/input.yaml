{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {kubernetes.io/metadata.name: shop}}}
---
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
spec: {persistentVolumeReclaimPolicy: Retain, claimRef: {namespace: shop, name: data, uid: old}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: peers}
spec:
  ingress:
  - from:
    - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: shop, team: shop}}
    - namespaceSelector: {matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: [shop, blog]}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: pricing}
webhooks: [{name: pricing.shop.example, sideEffects: None, clientConfig: {service: {namespace: shop, name: hooks}}}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.stock.example}
spec: {service: {namespace: shop, name: stock}}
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
{apiVersion: v1, kind: ConfigMap, metadata: {name: web}, data: {database: db.shop.svc.cluster.local, site: www.shop.example}}
