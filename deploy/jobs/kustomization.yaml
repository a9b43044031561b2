# Runs each Restore as a Job. It is a component, because kustomize allows no overlay inside its base.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- settings.yaml
patches:
- target: {kind: Deployment, name: restow}
  patch: |
    - {op: test, path: /spec/template/spec/containers/1/name, value: controller}
    - {op: add, path: /spec/template/spec/containers/1/args/-, value: --run-as=jobs}
    - {op: add, path: /spec/template/spec/containers/1/args/-, value: --job-configmap=restow-jobs}
