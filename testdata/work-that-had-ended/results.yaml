- item: pods/shop/once
  outcome: skipped
  reason: completed
  message: it had ended, as Succeeded
  made:
  - namespaces/shop
  actions:
  - finished
- item: pods/shop/running-x7k2q
  outcome: skipped
  reason: job-pod
  message: the Job running makes its own Pods
  actions:
  - controlled-workload
- item: certificaterequests.cert-manager.io/shop/site-2
  outcome: skipped
  reason: generated
  message: cert-manager makes a new one when a Certificate needs it
  actions:
  - generated
- item: jobs.batch/shop/broken
  outcome: skipped
  reason: job-failed
  message: it had failed; --rerun-failed-jobs runs it again
  actions:
  - finished
- item: jobs.batch/shop/load
  outcome: skipped
  reason: completed
  message: it had completed
  actions:
  - finished
- item: jobs.batch/shop/running
  outcome: written
- item: pipelineruns.tekton.dev/shop/release
  outcome: skipped
  reason: completed
  message: it had ended, and would run again
  actions:
  - finished
- item: workflows.argoproj.io/shop/paid
  outcome: skipped
  reason: completed
  message: it had ended, and would run again
  actions:
  - finished
- item: workflows.argoproj.io/shop/paying
  outcome: written
