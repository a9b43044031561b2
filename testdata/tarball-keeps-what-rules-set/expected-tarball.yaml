---
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
notes:
  ruled:
  - /spec/nodeName
spec:
  containers:
  - image: web
    name: web
  nodeName: new-node
