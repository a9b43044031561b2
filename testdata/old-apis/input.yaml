apiVersion: extensions/v1beta1
kind: DaemonSet
metadata: {name: agent}
spec:
  templateGeneration: 4
  template: {metadata: {labels: {app: agent}}, spec: {containers: [{name: agent, image: agent}]}}
---
apiVersion: networking.k8s.io/v1beta1
kind: Ingress
metadata: {name: web}
spec:
  backend: {serviceName: fallback, servicePort: 80}
  rules: [{http: {paths: [{path: /, backend: {serviceName: web, servicePort: http}}]}}]
---
{apiVersion: policy/v1beta1, kind: PodSecurityPolicy, metadata: {name: restricted}, spec: {}}
---
apiVersion: apiextensions.k8s.io/v1beta1
kind: CustomResourceDefinition
metadata: {name: coupons.shop.example}
spec:
  group: shop.example
  version: v1
  names: {plural: coupons, kind: Coupon}
  validation: {openAPIV3Schema: {properties: {spec: {properties: {percent: {type: integer, maximum: 100}}}}}}
---
{apiVersion: shop.example/v1, kind: Coupon, metadata: {name: spring}, spec: {percent: 15, limits: {serial: 9007199254740993}}}
