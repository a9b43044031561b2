- item: pods/shop/web
  outcome: written
  actions:
  - pod
  - rules
---
- item: pods/shop/web
  outcome: written
  made:
  - namespaces/shop
  actions:
  - pod
  - keep-ruled
