- item: deployments.apps/shop/web
  outcome: written
  made:
  - namespaces/shop
  actions:
  - rules
  - pause
- item: deployments.apps/shop/without-env
  outcome: failed
  reason: rule-failed
  message: 'options.yaml, rule 1: /spec/template/spec/containers/0/env/0/value does not exist'
  actions:
  - rules
- item: configmaps/shop/unlabelled
  outcome: excluded
  reason: labels
  message: its labels do not match the selector
