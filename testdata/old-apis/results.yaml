- item: customresourcedefinitions.apiextensions.k8s.io/coupons.shop.example
  outcome: written
  actions:
  - convert-crd
- item: coupons.shop.example/shop/spring
  outcome: written
  made:
  - namespaces/shop
- item: daemonsets.extensions/shop/agent
  outcome: written
  destination: daemonsets.apps/shop/agent
  actions:
  - convert-api
- item: ingresses.networking.k8s.io/shop/web
  outcome: written
  actions:
  - convert-api
- item: podsecuritypolicies.policy/restricted
  outcome: skipped
  reason: api-removed
  message: PodSecurityPolicy policy/v1beta1 was removed from Kubernetes with no successor; use Pod Security Admission,
    set by a namespace's pod-security.kubernetes.io labels
  actions:
  - convert-api
  warnings:
  - code: api-removed
    message: PodSecurityPolicy policy/v1beta1 was removed from Kubernetes with no successor; use Pod Security Admission,
      set by a namespace's pod-security.kubernetes.io labels
