- item: services/shop/web
  outcome: written
  made:
  - namespaces/shop
- item: jobs.batch/shop/broken
  outcome: written
