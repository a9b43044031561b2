---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
spec:
  ports:
  - name: admin
    port: 81
    targetPort: 9090
  - name: http
    port: 80
    targetPort: 8080
  selector:
    deploymentconfig: web
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  progressDeadlineSeconds: 300
  replicas: 2
  selector:
    matchLabels:
      app: web
      deploymentconfig: web
  strategy:
    rollingUpdate:
      maxSurge: 1
    type: RollingUpdate
  template:
    metadata:
      labels:
        app: web
        deploymentconfig: web
    spec:
      containers:
      - image: image-registry.openshift-image-registry.svc:5000/shop/web:7
        name: web
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: web
  namespace: shop
spec:
  maxReplicas: 4
  scaleTargetRef:
    apiVersion: apps/v1
    kind: Deployment
    name: web
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    haproxy.router.openshift.io/timeout: "2m"
  name: canary
  namespace: shop
spec:
  rules:
  - host: canary-shop.apps.old.example
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              name: http
        path: /
        pathType: Prefix
  tls:
  - hosts:
    - canary-shop.apps.old.example
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
  namespace: shop
spec:
  rules:
  - host: www.shop.example
    http:
      paths:
      - backend:
          service:
            name: web
            port:
              number: 80
        path: /store
        pathType: Prefix
