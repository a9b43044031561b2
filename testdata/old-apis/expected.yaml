---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: coupons.shop.example
spec:
  group: shop.example
  names:
    kind: Coupon
    plural: coupons
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            nullable: true
            properties:
              percent:
                maximum: 100
                type: integer
            x-kubernetes-preserve-unknown-fields: true
        type: object
        x-kubernetes-preserve-unknown-fields: true
    served: true
    storage: true
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: shop.example/v1
kind: Coupon
metadata:
  name: spring
  namespace: shop
spec:
  limits:
    serial: 9007199254740993
  percent: 15
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  annotations:
    deprecated.daemonset.template.generation: "4"
  labels:
    app: agent
  name: agent
  namespace: shop
spec:
  selector:
    matchLabels:
      app: agent
  template:
    metadata:
      labels:
        app: agent
    spec:
      containers:
      - image: agent
        name: agent
  updateStrategy:
    type: OnDelete
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
spec:
  defaultBackend:
    service:
      name: fallback
      port:
        number: 80
  rules:
  - http:
      paths:
      - backend:
          service:
            name: web
            port:
              name: http
        path: /
        pathType: ImplementationSpecific
