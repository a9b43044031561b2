- item: customresourcedefinitions.apiextensions.k8s.io/coupons.shop.example
  outcome: written
  actions: [map-namespaces]
- item: namespaces/shop
  outcome: written
  actions: [map-namespaces]
  destination: {resource: namespaces, namespace: '', name: stage}
- item: persistentvolumes/disk
  outcome: written
  actions: [volume, map-namespaces]
- item: clusterrolebindings.rbac.authorization.k8s.io/shop-views
  outcome: written
  actions: [map-namespaces]
- item: configmaps/shop/web
  outcome: written
  warnings:
  - {code: stale-service-name, message: 'it still names a Service of the old namespace: db.shop.svc in /data/database'}
  actions: [stale-service-names]
  destination: {resource: configmaps, namespace: stage, name: web}
- item: networkpolicies.networking.k8s.io/shop/peers
  outcome: written
  actions: [map-namespaces]
  destination: {resource: networkpolicies.networking.k8s.io, namespace: stage, name: peers}
- item: apiservices.apiregistration.k8s.io/v1.stock.example
  outcome: written
  actions: [map-namespaces]
- item: mutatingwebhookconfigurations.admissionregistration.k8s.io/pricing
  outcome: written
  actions: [map-namespaces]
