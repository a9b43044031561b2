- item: pods/shop/bare
  outcome: written
  made:
  - namespaces/shop
  actions:
  - pause
- item: cronjobs.batch/shop/nightly
  outcome: written
  actions:
  - pause
- item: daemonsets.apps/shop/agent
  outcome: written
  actions:
  - pause
- item: deployments.apps/shop/web
  outcome: written
  actions:
  - pause
