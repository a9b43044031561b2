# An older cluster stored these, and Kubernetes 1.34 would refuse to create them.
# The time zone moves from the schedule to its own field.
apiVersion: batch/v1
kind: CronJob
metadata: {name: nightly, namespace: shop}
spec:
  schedule: CRON_TZ=Europe/Oslo 0 3 * * *
  jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: load}]}}}}
---
# The webhooks get unique names, and a value of sideEffects that v1 takes.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: guard}
webhooks:
- {name: guard.shop.example, admissionReviewVersions: [v1], sideEffects: Unknown, clientConfig: {url: "https://a.example"}}
- {name: guard.shop.example, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://b.example"}}
---
# No valid path means the same as this one, so it stays, with a warning.
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop}
spec:
  rules:
  - http: {paths: [{path: api, pathType: ImplementationSpecific, backend: {service: {name: web, port: {number: 80}}}}]}
