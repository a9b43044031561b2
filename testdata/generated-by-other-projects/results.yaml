- item: serviceaccounts/shop/web
  outcome: written
  made:
  - namespaces/shop
  actions:
  - generated
- item: secrets/shop/web-dockercfg-x7k2q
  outcome: skipped
  reason: generated
  message: OpenShift makes its own, with the target's keys
  actions:
  - generated
- item: secrets/shop/web-tls
  outcome: skipped
  reason: generated
  message: OpenShift makes its own, with the target's keys
  actions:
  - generated
- item: services/shop/web
  outcome: written
  actions:
  - generated
- item: backupstoragelocations.velero.io/velero/default
  outcome: written
  made:
  - namespaces/velero
  actions:
  - idle-velero
  warnings:
  - code: velero-idle
    message: it is read-only; set accessMode to ReadWrite once the source cluster no longer uses that store
- item: routes.route.openshift.io/shop/chosen
  outcome: written
- item: routes.route.openshift.io/shop/generated
  outcome: written
  actions:
  - generated
- item: schedules.velero.io/velero/nightly
  outcome: written
  actions:
  - idle-velero
  warnings:
  - code: velero-idle
    message: it is paused; `velero schedule unpause` starts it
- item: targetgroupbindings.elbv2.k8s.aws/shop/by-hand
  outcome: written
  actions:
  - generated
  warnings:
  - code: target-group-shared
    message: 'it binds the target group that it had in the source: if the source cluster still runs, each will remove
      the other''s targets'
- item: targetgroupbindings.elbv2.k8s.aws/shop/k8s-shop-web
  outcome: skipped
  reason: generated
  message: it names the source's target group, and the load balancer controller makes its own
  actions:
  - generated
