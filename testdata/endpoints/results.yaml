- item: endpoints/shop/by-hand
  outcome: written
  made:
  - namespaces/shop
- item: endpoints/shop/derived
  outcome: skipped
  reason: derived
  message: a controller derives it from its Service
  actions:
  - derived-endpoints
- item: services/shop/by-hand
  outcome: written
- item: services/shop/derived
  outcome: written
- item: endpointslices.discovery.k8s.io/shop/by-hand
  outcome: written
- item: endpointslices.discovery.k8s.io/shop/derived-x7k2q
  outcome: skipped
  reason: derived
  message: a controller derives it from its Service
  actions:
  - derived-endpoints
