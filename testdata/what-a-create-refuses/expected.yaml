---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: nightly
  namespace: shop
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers:
          - image: load
            name: main
          restartPolicy: Never
  schedule: 0 3 * * *
  timeZone: Europe/Oslo
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
spec:
  rules:
  - http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 80
        path: api
        pathType: ImplementationSpecific
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: guard
webhooks:
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://a.example
  name: guard.shop.example
  sideEffects: None
- admissionReviewVersions:
  - v1
  clientConfig:
    url: https://b.example
  name: "2.guard.shop.example"
  sideEffects: None
