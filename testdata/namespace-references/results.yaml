- item: customresourcedefinitions.apiextensions.k8s.io/coupons.shop.example
  outcome: written
  actions:
  - map-namespaces
- item: namespaces/shop
  outcome: written
  destination: namespaces/stage
  actions:
  - map-namespaces
- item: persistentvolumes/disk
  outcome: written
  actions:
  - volume
  - map-namespaces
- item: clusterrolebindings.rbac.authorization.k8s.io/shop-views
  outcome: written
  actions:
  - map-namespaces
- item: secrets/shop/login
  outcome: written
  destination: secrets/stage/login
  actions:
  - stale-service-names
  warnings:
  - code: stale-service-name
    message: 'it still names a Service of the old namespace: /data/url'
- item: configmaps/shop/web
  outcome: written
  destination: configmaps/stage/web
  actions:
  - stale-service-names
  warnings:
  - code: stale-service-name
    message: 'it still names a Service of the old namespace: db.shop.svc in /data/database'
- item: networkpolicies.networking.k8s.io/shop/peers
  outcome: written
  destination: networkpolicies.networking.k8s.io/stage/peers
  actions:
  - map-namespaces
- item: apiservices.apiregistration.k8s.io/v1.stock.example
  outcome: written
  actions:
  - map-namespaces
- item: mutatingwebhookconfigurations.admissionregistration.k8s.io/pricing
  outcome: written
  actions:
  - map-namespaces
- warnings:
  - code: pattern-unmatched
    message: the mapped namespace 'stage' is not in the backup
