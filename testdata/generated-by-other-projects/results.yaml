- item: serviceaccounts/shop/web
  outcome: written
  actions: [generated]
  made:
  - {resource: namespaces, namespace: '', name: shop}
- item: secrets/shop/web-dockercfg-x7k2q
  outcome: skipped
  reason: generated
  message: OpenShift makes its own, with the target's keys
  actions: [generated]
- item: secrets/shop/web-tls
  outcome: skipped
  reason: generated
  message: OpenShift makes its own, with the target's keys
  actions: [generated]
- item: services/shop/web
  outcome: written
  actions: [generated]
- item: backupstoragelocations.velero.io/velero/default
  outcome: written
  warnings:
  - {code: velero-idle, message: it is read-only; set accessMode to ReadWrite once the source cluster no longer uses that
      store}
  actions: [idle-velero]
  made:
  - {resource: namespaces, namespace: '', name: velero}
- {item: routes.route.openshift.io/shop/chosen, outcome: written}
- item: routes.route.openshift.io/shop/generated
  outcome: written
  actions: [generated]
- item: schedules.velero.io/velero/nightly
  outcome: written
  warnings:
  - {code: velero-idle, message: it is paused; `velero schedule unpause` starts it}
  actions: [idle-velero]
- item: targetgroupbindings.elbv2.k8s.aws/shop/by-hand
  outcome: written
  warnings:
  - {code: target-group-shared, message: 'it binds the target group that it had in the source: if the source cluster still
      runs, each will remove the other''s targets'}
  actions: [generated]
- item: targetgroupbindings.elbv2.k8s.aws/shop/k8s-shop-web
  outcome: skipped
  reason: generated
  message: it names the source's target group, and the load balancer controller makes its own
  actions: [generated]
