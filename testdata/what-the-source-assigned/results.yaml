- item: pods/shop/web
  outcome: written
  made:
  - namespaces/shop
  actions:
  - pod
- item: horizontalpodautoscalers.autoscaling/shop/web
  outcome: written
  actions:
  - autoscaler
- item: jobs.batch/shop/load
  outcome: written
  actions:
  - job
