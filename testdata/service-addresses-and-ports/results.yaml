- item: services/shop/chosen-with-helm
  outcome: written
  made:
  - namespaces/shop
  actions:
  - service
- item: services/shop/chosen-with-kubectl
  outcome: written
  actions:
  - service
- item: services/shop/assigned
  outcome: written
  actions:
  - service
- item: services/shop/broken-record
  outcome: written
  actions:
  - service
- item: services/shop/headless
  outcome: written
