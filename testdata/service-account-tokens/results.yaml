- item: serviceaccounts/shop/robot
  outcome: written
  made:
  - namespaces/shop
  actions:
  - service-account
- item: secrets/shop/ci
  outcome: written
  actions:
  - token-secret
- item: secrets/shop/robot-token-x7k2q
  outcome: skipped
  reason: generated-token
  message: the cluster issues its own tokens
  actions:
  - token-secret
- item: secrets/shop/robot-token-z9z9z
  outcome: written
