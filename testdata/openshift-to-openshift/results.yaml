- item: customresourcedefinitions.apiextensions.k8s.io/securitycontextconstraints.security.openshift.io
  outcome: written
- item: namespaces/queue
  outcome: written
- item: namespaces/shop
  outcome: written
  actions:
  - openshift-ranges
- item: securitycontextconstraints.security.openshift.io/db
  outcome: written
- item: pods/shop/web
  outcome: written
  actions:
  - openshift-ranges
- item: deployments.apps/shop/db
  outcome: written
  actions:
  - openshift-ranges
  warnings:
  - code: uid-range-changed
    message: dropped fsGroup, set from the source's range
