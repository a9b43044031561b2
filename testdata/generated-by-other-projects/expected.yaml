---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: Namespace
metadata:
  name: velero
---
apiVersion: v1
imagePullSecrets:
- name: mirror
kind: ServiceAccount
metadata:
  annotations:
    team: blue
  name: web
  namespace: shop
---
apiVersion: v1
kind: Service
metadata:
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: web-tls
  name: web
  namespace: shop
spec:
  ports:
  - port: 443
---
apiVersion: velero.io/v1
kind: BackupStorageLocation
metadata:
  name: default
  namespace: velero
spec:
  accessMode: ReadOnly
  objectStorage:
    bucket: old-cluster
  provider: aws
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  name: chosen
  namespace: shop
spec:
  host: shop.example
  to:
    kind: Service
    name: web
---
apiVersion: route.openshift.io/v1
kind: Route
metadata:
  annotations:
    openshift.io/host.generated: "true"
  name: generated
  namespace: shop
spec:
  to:
    kind: Service
    name: web
---
apiVersion: velero.io/v1
kind: Schedule
metadata:
  name: nightly
  namespace: velero
spec:
  paused: true
  schedule: 0 2 * * *
---
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata:
  name: by-hand
  namespace: shop
spec:
  serviceRef:
    name: web
    port: 443
  targetGroupARN: chosen
