---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: gp3
provisioner: ebs.csi.aws.com
---
apiVersion: v1
kind: PersistentVolume
metadata:
  finalizers:
  - kubernetes.io/pv-protection
  name: orders
spec:
  accessModes:
  - ReadWriteOnce
  capacity:
    storage: "1Gi"
  csi:
    driver: ebs.csi.aws.com
    volumeHandle: vol-0abc
  persistentVolumeReclaimPolicy: Retain
---
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/mail
  name: mail
  namespace: shop
---
apiVersion: v1
kind: ServiceAccount
metadata:
  annotations:
    iam.gke.io/gcp-service-account: web@shop.iam.gserviceaccount.com
  name: web
  namespace: shop
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    networking.gke.io/load-balancer-type: Internal
  name: orders
  namespace: shop
spec:
  loadBalancerClass: service.k8s.aws/nlb
  ports:
  - port: 5432
  type: LoadBalancer
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: mail
  namespace: shop
spec:
  selector:
    matchLabels:
      app: mail
  template:
    metadata:
      labels:
        app: mail
    spec:
      containers:
      - image: registry.example/mail:1
        name: mail
      nodeSelector:
        eks.amazonaws.com/nodegroup: batch
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  namespace: shop
spec:
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: eks.amazonaws.com/compute-type
                operator: NotIn
                values:
                - fargate
      containers:
      - image: registry.example/web:1
        name: web
      nodeSelector:
        cloud.google.com/gke-nodepool: default-pool
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    kubernetes.io/ingress.class: gce-internal
  name: admin
  namespace: shop
spec:
  defaultBackend:
    service:
      name: web
      port:
        number: 81
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  annotations:
    kubernetes.io/ingress.class: gce
  name: web
  namespace: shop
spec:
  defaultBackend:
    service:
      name: web
      port:
        number: 80
