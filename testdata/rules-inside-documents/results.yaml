- item: namespaces/shop
  outcome: written
- item: secrets/shop/web
  outcome: written
  actions:
  - rules
- item: configmaps/shop/web
  outcome: written
  actions:
  - rules
