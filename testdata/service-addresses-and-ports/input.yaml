# The addresses, IP families and node ports that the source cluster assigned are dropped.
apiVersion: v1
kind: Service
metadata: {name: assigned, namespace: shop, uid: a1}
spec:
  type: NodePort
  clusterIP: 10.0.0.9
  clusterIPs: [10.0.0.9]
  ipFamilies: [IPv4]
  ipFamilyPolicy: SingleStack
  ports: [{name: http, port: 80, nodePort: 30080}]
---
# A headless Service stays headless.
apiVersion: v1
kind: Service
metadata: {name: headless, namespace: shop}
spec: {clusterIP: None, clusterIPs: [None], ports: [{port: 80}]}
---
# A node port that someone chose stays. kubectl's record shows that 30081 was chosen.
apiVersion: v1
kind: Service
metadata:
  name: chosen-with-kubectl
  uid: a2
  namespace: shop
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"ports":[{"name":"http","port":80,"nodePort":30081}]}}'
spec:
  type: NodePort
  ports:
  - {name: http, port: 80, protocol: TCP, nodePort: 30081}
  - {name: dns, port: 53, protocol: UDP, nodePort: 30051}
---
# The managed fields show that 30052 was chosen.
apiVersion: v1
kind: Service
metadata:
  name: chosen-with-helm
  namespace: shop
  managedFields:
  - manager: helm
    fieldsV1: {"f:spec": {"f:ports": {'k:{"port":53,"protocol":"UDP"}': {"f:nodePort": {}}}}}
spec:
  type: NodePort
  ports:
  - {name: http, port: 80, protocol: TCP, nodePort: 30082}
  - {name: dns, port: 53, protocol: UDP, nodePort: 30052}
---
# A record that cannot be read shows nothing.
apiVersion: v1
kind: Service
metadata:
  name: broken-record
  uid: a3
  namespace: shop
  annotations: {kubectl.kubernetes.io/last-applied-configuration: "{broken"}
spec: {type: NodePort, ports: [{port: 80, nodePort: 30083}]}
