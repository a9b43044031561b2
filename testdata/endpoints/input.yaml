# A controller derives the endpoints of a Service that has a selector, so they stay behind.
apiVersion: v1
kind: Service
metadata: {name: derived, namespace: shop}
spec: {selector: {app: web}, ports: [{port: 80}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: derived, namespace: shop}
subsets: [{addresses: [{ip: 10.1.0.7}], ports: [{port: 80}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata:
  name: derived-x7k2q
  namespace: shop
  labels: {endpointslice.kubernetes.io/managed-by: endpointslice-controller.k8s.io}
addressType: IPv4
endpoints: [{addresses: [10.1.0.7]}]
---
# Those that someone keeps by hand come back.
apiVersion: v1
kind: Service
metadata: {name: by-hand, namespace: shop}
spec: {ports: [{port: 5432}]}
---
apiVersion: v1
kind: Endpoints
metadata: {name: by-hand, namespace: shop}
subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]
---
apiVersion: discovery.k8s.io/v1
kind: EndpointSlice
metadata: {name: by-hand, namespace: shop, labels: {endpointslice.kubernetes.io/managed-by: me}}
addressType: IPv4
endpoints: [{addresses: [192.0.2.7]}]
