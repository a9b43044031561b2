- item: cronjobs.batch/shop/nightly
  outcome: written
  made:
  - namespaces/shop
  actions:
  - convert-fields
- item: ingresses.networking.k8s.io/shop/web
  outcome: written
  actions:
  - check-fields
  warnings:
  - code: invalid-for-target
    message: 'Kubernetes 1.34 will refuse it: spec.rules[].http.paths[].path ''api'' must start with /'
- item: validatingwebhookconfigurations.admissionregistration.k8s.io/guard
  outcome: written
  actions:
  - webhook
  warnings:
  - code: side-effects-changed
    message: guard.shop.example had sideEffects Unknown, which v1 refuses. With None, dry runs will call it
  - code: webhook-renamed
    message: 'v1 refuses a second webhook called guard.shop.example: it is 2.guard.shop.example'
