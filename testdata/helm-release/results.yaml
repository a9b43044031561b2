- item: configmaps/shop/sh.helm.release.v1.till.v1
  outcome: written
  destination: configmaps/stage/sh.helm.release.v1.till.v1
  made:
  - namespaces/stage
  actions:
  - helm-release
