# Removed APIs are converted. The selector and the update strategy that were implied are written out.
apiVersion: extensions/v1beta1
kind: DaemonSet
metadata: {name: agent, namespace: shop}
spec:
  templateGeneration: 4
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: agent}]}}
---
# Backends get their new shape, and each path a pathType.
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: web, namespace: shop}
spec:
  backend: {serviceName: fallback, servicePort: 80}
  rules: [{http: {paths: [{path: /, backend: {serviceName: web, servicePort: http}}]}}]
---
# This API has no successor.
{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: restricted}, spec: {}}
---
# The schema becomes structural, and keeps the fields that it does not list, as v1beta1 did.
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: coupons.shop.example}
spec:
  group: shop.example
  version: v1
  names: {plural: coupons, kind: Coupon}
  validation: {openAPIV3Schema: {properties: {spec: {properties: {percent: {type: integer, maximum: 100}}}}}}
---
# No digit of a large integer is lost.
apiVersion: shop.example/v1
kind: Coupon
metadata: {name: spring, namespace: shop}
spec: {percent: 15, limits: {serial: 9007199254740993}}
