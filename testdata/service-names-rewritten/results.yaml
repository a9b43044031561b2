- item: secrets/shop/login
  outcome: written
  destination: secrets/stage/login
  made:
  - namespaces/stage
  actions:
  - rewrite-service-names
- item: configmaps/shop/web
  outcome: written
  destination: configmaps/stage/web
  actions:
  - rewrite-service-names
  - stale-service-names
  warnings:
  - code: stale-service-name
    message: 'it still names a Service of the old namespace: db.shop in /metadata/labels/part'
- item: services/shop/db
  outcome: written
  destination: services/stage/db
