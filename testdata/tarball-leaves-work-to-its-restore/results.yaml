- item: configmaps/shop/owned
  outcome: written
  destination: configmaps/stage/owned
- item: services/shop/web
  outcome: written
  destination: services/stage/web
- item: events/shop/old
  outcome: skipped
  reason: source-cluster
  message: it records the source cluster's own state
  actions:
  - source-cluster
- item: jobs.batch/shop/done
  outcome: written
  destination: jobs.batch/stage/done
