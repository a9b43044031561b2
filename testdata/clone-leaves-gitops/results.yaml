- item: namespaces/shop
  outcome: written
  warnings:
  - {code: gitops-untracked, message: 'it loses kustomize.toolkit.fluxcd.io/name, kustomize.toolkit.fluxcd.io/namespace, or
      Flux could prune it'}
  actions: [map-namespaces, gitops-tracking]
  destination: {resource: namespaces, namespace: '', name: shop-copy}
- item: configmaps/blog/web
  outcome: written
  made:
  - {resource: namespaces, namespace: '', name: blog}
- item: configmaps/shop/web
  outcome: written
  warnings:
  - {code: gitops-untracked, message: 'it loses argocd.argoproj.io/tracking-id, or Argo CD could prune it'}
  actions: [gitops-tracking]
  destination: {resource: configmaps, namespace: shop-copy, name: web}
