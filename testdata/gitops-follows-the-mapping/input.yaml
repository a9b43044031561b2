# Destinations, target namespaces and source references follow. What is not mapped stays.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop, namespace: shop}
spec:
  destination: {name: in-cluster, namespace: shop}
  sources: [{repoURL: https://git.example/shop, kustomize: {namespace: shop}}]
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: till, namespace: shop}
spec:
  targetNamespace: shop
  storageNamespace: shop
  chart: {spec: {chart: till, sourceRef: {kind: HelmRepository, name: charts, namespace: shop}}}
  dependsOn: [{name: db, namespace: shop}, {name: ingress, namespace: flux-system}]
---
# Without a targetNamespace, the manifests in Git say where they go.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: extras, namespace: shop}
spec: {sourceRef: {kind: GitRepository, name: shop, namespace: flux-system}}
