apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: velero
resources:
- rbac.yaml
- state.yaml
- deployment.yaml
