---
apiVersion: v1
kind: Namespace
metadata:
  name: stage
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: shop
  namespace: stage
spec:
  destination:
    name: in-cluster
    namespace: stage
  sources:
  - kustomize:
      namespace: stage
    repoURL: https://git.example/shop
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: till
  namespace: stage
spec:
  chart:
    spec:
      chart: till
      sourceRef:
        kind: HelmRepository
        name: charts
        namespace: stage
  dependsOn:
  - name: db
    namespace: stage
  - name: ingress
    namespace: flux-system
  releaseName: shop-till
  storageNamespace: stage
  targetNamespace: stage
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: extras
  namespace: stage
spec:
  sourceRef:
    kind: GitRepository
    name: shop
    namespace: flux-system
