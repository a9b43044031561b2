---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Service
metadata:
  name: chosen-with-helm
  namespace: shop
spec:
  ports:
  - name: http
    port: 80
    protocol: TCP
  - name: dns
    nodePort: 30052
    port: 53
    protocol: UDP
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"ports":[{"name":"http","port":80,"nodePort":30081}]}}'
  name: chosen-with-kubectl
  namespace: shop
spec:
  ports:
  - name: http
    nodePort: 30081
    port: 80
    protocol: TCP
  - name: dns
    port: 53
    protocol: UDP
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  name: assigned
  namespace: shop
spec:
  ports:
  - name: http
    port: 80
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{broken'
  name: broken-record
  namespace: shop
spec:
  ports:
  - port: 80
  type: NodePort
---
apiVersion: v1
kind: Service
metadata:
  name: headless
  namespace: shop
spec:
  clusterIP: None
  clusterIPs:
  - None
  ports:
  - port: 80
