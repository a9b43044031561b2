# A drill every night. The service of the base shows its record as metrics.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- cronjob.yaml
