- item: databases.shop.example/shop/marked
  outcome: written
  made:
  - namespaces/shop
  actions:
  - status
- item: databases.shop.example/shop/observed
  outcome: written
- item: databases.shop.example/shop/plain
  outcome: written
  actions:
  - status
  warnings:
  - code: status-dropped
    message: only its status has /status/instanceID; --status-include-resources databases.shop.example brings that
      back
- item: orders.shop.example/shop/first
  outcome: written
  actions:
  - status
