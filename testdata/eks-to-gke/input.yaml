{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: gp3}, provisioner: ebs.csi.aws.com}
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: orders, finalizers: [kubernetes.io/pv-protection, external-attacher/ebs-csi-aws-com]}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  csi: {driver: ebs.csi.aws.com, volumeHandle: vol-0abc}
  persistentVolumeReclaimPolicy: Retain
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web, namespace: shop, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/web"}}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: mail, namespace: shop, annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/mail"}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      nodeSelector: {eks.amazonaws.com/nodegroup: web}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions: [{key: eks.amazonaws.com/compute-type, operator: NotIn, values: [fargate]}]
      containers: [{name: web, image: registry.example/web:1}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: mail, namespace: shop}
spec:
  selector: {matchLabels: {app: mail}}
  template:
    metadata: {labels: {app: mail}}
    spec:
      nodeSelector: {eks.amazonaws.com/nodegroup: batch}
      containers: [{name: mail, image: registry.example/mail:1}]
---
apiVersion: v1
kind: Service
metadata: {name: orders, namespace: shop, finalizers: [service.k8s.aws/resources]}
spec: {type: LoadBalancer, loadBalancerClass: service.k8s.aws/nlb, ports: [{port: 5432}]}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: admin, namespace: shop, annotations: {alb.ingress.kubernetes.io/scheme: internal}}
spec: {ingressClassName: alb, defaultBackend: {service: {name: web, port: {number: 81}}}}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop, annotations: {alb.ingress.kubernetes.io/scheme: internet-facing}}
spec: {ingressClassName: alb, defaultBackend: {service: {name: web, port: {number: 80}}}}
