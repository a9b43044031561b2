- item: namespaces/shop
  outcome: written
  destination: namespaces/shop-copy
  actions:
  - map-namespaces
  - gitops-tracking
  warnings:
  - code: gitops-untracked
    message: it loses kustomize.toolkit.fluxcd.io/name, kustomize.toolkit.fluxcd.io/namespace, or Flux could prune
      it
- item: configmaps/blog/web
  outcome: written
  made:
  - namespaces/blog
- item: configmaps/shop/web
  outcome: written
  destination: configmaps/shop-copy/web
  actions:
  - gitops-tracking
  warnings:
  - code: gitops-untracked
    message: it loses argocd.argoproj.io/tracking-id, or Argo CD could prune it
