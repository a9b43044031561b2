- item: pods/shop/mapped
  outcome: written
  destination: pods/stage/mapped
  made:
  - namespaces/stage
  actions:
  - map-namespaces
- item: pods/shop/untouched
  outcome: written
  destination: pods/stage/untouched
- item: deployments.apps/shop/web
  outcome: written
  destination: deployments.apps/stage/web
  actions:
  - map-namespaces
