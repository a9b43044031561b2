- item: certificaterequests.cert-manager.io/shop/site-2
  outcome: skipped
  reason: generated
  message: cert-manager makes a new one when a Certificate needs it
  actions: [generated]
  made:
  - {resource: namespaces, namespace: '', name: shop}
- item: jobs.batch/shop/load
  outcome: skipped
  reason: completed
  message: it had completed
  actions: [finished]
- item: pipelineruns.tekton.dev/shop/release
  outcome: skipped
  reason: completed
  message: it had ended, and would run again
  actions: [finished]
- item: workflows.argoproj.io/shop/paid
  outcome: skipped
  reason: completed
  message: it had ended, and would run again
  actions: [finished]
- {item: workflows.argoproj.io/shop/paying, outcome: written}
