---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Endpoints
metadata:
  name: by-hand
  namespace: shop
subsets:
- addresses:
  - ip: "192.0.2.7"
  ports:
  - port: 5432
---
apiVersion: v1
kind: Service
metadata:
  name: by-hand
  namespace: shop
spec:
  ports:
  - port: 5432
---
apiVersion: v1
kind: Service
metadata:
  name: derived
  namespace: shop
spec:
  ports:
  - port: 80
  selector:
    app: web
---
addressType: IPv4
apiVersion: discovery.k8s.io/v1
endpoints:
- addresses:
  - "192.0.2.7"
kind: EndpointSlice
metadata:
  labels:
    endpointslice.kubernetes.io/managed-by: me
  name: by-hand
  namespace: shop
