- item: namespaces/shop
  outcome: written
- item: services/shop/web
  outcome: written
- item: deploymentconfigs.apps.openshift.io/shop/web
  outcome: written
  destination: deployments.apps/shop/web
  actions:
  - openshift-to-kubernetes
  warnings:
  - code: openshift-feature-lost
    message: its pre lifecycle hook no longer runs
  - code: openshift-feature-lost
    message: its image triggers no longer update it
  - code: openshift-feature-lost
    message: image-registry.openshift-image-registry.svc:5000/shop/web:7 is in OpenShift's own registry. Copy it,
      and see --image-mappings
- item: horizontalpodautoscalers.autoscaling/shop/web
  outcome: written
  actions:
  - openshift-to-kubernetes
- item: imagestreams.image.openshift.io/shop/web
  outcome: skipped
  reason: openshift-only
  message: only OpenShift serves it
  actions:
  - openshift-to-kubernetes
  warnings:
  - code: openshift-feature-lost
    message: Kubernetes has no ImageStream
- item: replicationcontrollers/shop/web-7
  outcome: skipped
  reason: openshift-only
  message: a DeploymentConfig made it, and the Deployment makes its own
  actions:
  - openshift-to-kubernetes
- item: routes.route.openshift.io/shop/admin
  outcome: failed
  reason: would-be-public
  message: no ingress controller reads haproxy.router.openshift.io/ip_allowlist, so it would be open to all. Move
    its addresses to your controller's annotation
  actions:
  - openshift-to-kubernetes
  warnings:
  - code: openshift-feature-lost
    message: only OpenShift's router reads haproxy.router.openshift.io/ip_allowlist
- item: routes.route.openshift.io/shop/canary
  outcome: written
  destination: ingresses.networking.k8s.io/shop/canary
  actions:
  - generated
  - openshift-to-kubernetes
  warnings:
  - code: openshift-feature-lost
    message: its host canary-shop.apps.old.example was generated in the old cluster's domain. Change it with a rule
  - code: openshift-feature-lost
    message: all traffic goes to web, as an Ingress has no weights
  - code: openshift-feature-lost
    message: its own certificate and key are dropped. Put them in a Secret, and name it with a rule
  - code: openshift-feature-lost
    message: it had reencrypt TLS. Tell the ingress controller that the backend speaks TLS
  - code: openshift-feature-lost
    message: the ingress controller now decides whether plain HTTP is refused, redirected or served
  - code: openshift-feature-lost
    message: only OpenShift's router reads haproxy.router.openshift.io/timeout
- item: routes.route.openshift.io/shop/web
  outcome: written
  destination: ingresses.networking.k8s.io/shop/web
  actions:
  - openshift-to-kubernetes
