# OpenShift's pull Secret and serving certificate stay behind, with the references to them.
apiVersion: v1
kind: Secret
type: kubernetes.io/dockercfg
metadata:
  name: web-dockercfg-x7k2q
  namespace: shop
  annotations: {openshift.io/internal-registry-auth-token.service-account: web}
data: {.dockercfg: e30=}
---
apiVersion: v1
kind: Secret
metadata:
  name: web-tls
  namespace: shop
  annotations: {service.beta.openshift.io/originating-service-name: web}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: web
  namespace: shop
  annotations: {openshift.io/internal-registry-pull-secret-ref: web-dockercfg-x7k2q, team: blue}
secrets: [{name: web-dockercfg-x7k2q}]
imagePullSecrets: [{name: web-dockercfg-x7k2q}, {name: mirror}]
---
apiVersion: v1
kind: Service
metadata:
  name: web
  namespace: shop
  annotations:
    service.beta.openshift.io/serving-cert-secret-name: web-tls
    service.beta.openshift.io/serving-cert-signed-by: old-signer
spec: {ports: [{port: 443}]}
---
# The router's own host goes, and one that someone chose stays.
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: generated, namespace: shop, annotations: {openshift.io/host.generated: "true"}}
spec: {host: generated-shop.apps.old.example, to: {kind: Service, name: web}}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: chosen, namespace: shop}
spec: {host: shop.example, to: {kind: Service, name: web}}
---
# The load balancer controller makes the first binding again. The second was made by hand.
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: k8s-shop-web, namespace: shop, labels: {service.k8s.aws/stack-name: web}}
spec: {targetGroupARN: generated, serviceRef: {name: web, port: 443}}
---
apiVersion: elbv2.k8s.aws/v1beta1
kind: TargetGroupBinding
metadata: {name: by-hand, namespace: shop}
spec: {targetGroupARN: chosen, serviceRef: {name: web, port: 443}}
---
# Velero comes back without the means to touch the old cluster's backups.
apiVersion: velero.io/v1
kind: Schedule
metadata: {name: nightly, namespace: velero}
spec: {schedule: 0 2 * * *}
---
apiVersion: velero.io/v1
kind: BackupStorageLocation
metadata: {name: default, namespace: velero}
spec: {provider: aws, objectStorage: {bucket: old-cluster}}
