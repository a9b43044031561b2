- item: applications.argoproj.io/shop/shop
  outcome: written
  destination: applications.argoproj.io/stage/shop
  made:
  - namespaces/stage
  actions:
  - map-namespaces
- item: helmreleases.helm.toolkit.fluxcd.io/shop/till
  outcome: written
  destination: helmreleases.helm.toolkit.fluxcd.io/stage/till
  actions:
  - map-namespaces
- item: kustomizations.kustomize.toolkit.fluxcd.io/shop/extras
  outcome: written
  destination: kustomizations.kustomize.toolkit.fluxcd.io/stage/extras
  actions:
  - gitops-tracking
  warnings:
  - code: gitops-unscoped
    message: it has no targetNamespace, so Flux applies its manifests to the namespaces that they name, the original's
      too. A rule can set one
