{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
---
# Its image comes from the trigger, and its hook is lost.
apiVersion: apps.openshift.io/v1
kind: DeploymentConfig
metadata: {name: web, namespace: shop}
spec:
  replicas: 2
  selector: {app: web}
  strategy:
    type: Rolling
    rollingParams:
      maxSurge: 1
      timeoutSeconds: 300
      pre: {failurePolicy: Abort, execNewPod: {containerName: web, command: [migrate]}}
  triggers:
    - type: ConfigChange
    - type: ImageChange
      imageChangeParams:
        containerNames: [web]
        from: {kind: ImageStreamTag, name: "web:latest"}
        lastTriggeredImage: image-registry.openshift-image-registry.svc:5000/shop/web:7
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: " "}]}
status: {latestVersion: 7}
---
# The Deployment makes its own ReplicaSet.
apiVersion: v1
kind: ReplicationController
metadata: {name: web-7, namespace: shop, annotations: {openshift.io/deployment-config.name: web}}
spec: {replicas: 2}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web, namespace: shop}
spec: {maxReplicas: 4, scaleTargetRef: {apiVersion: apps.openshift.io/v1, kind: DeploymentConfig, name: web}}
---
apiVersion: v1
kind: Service
metadata: {name: web, namespace: shop}
spec: {selector: {deploymentconfig: web}, ports: [{name: admin, port: 81, targetPort: 9090}, {name: http, port: 80, targetPort: 8080}]}
---
# Nothing is lost. The Pods' port 8080 is the Service's 80.
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: web, namespace: shop}
spec: {host: www.shop.example, path: /store, to: {kind: Service, name: web}, port: {targetPort: 8080}}
---
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: canary, namespace: shop, annotations: {openshift.io/host.generated: "true", haproxy.router.openshift.io/timeout: 2m}}
spec:
  host: canary-shop.apps.old.example
  to: {kind: Service, name: next, weight: 10}
  alternateBackends: [{kind: Service, name: web, weight: 90}]
  port: {targetPort: http}
  tls: {termination: reencrypt, certificate: CERTIFICATE, key: KEY}
---
# As an Ingress, it would be open to all.
apiVersion: route.openshift.io/v1
kind: Route
metadata: {name: admin, namespace: shop, annotations: {haproxy.router.openshift.io/ip_allowlist: 10.0.0.0/8}}
spec: {host: admin.shop.example, to: {kind: Service, name: web}, port: {targetPort: admin}}
---
{apiVersion: image.openshift.io/v1, kind: ImageStream, metadata: {name: web, namespace: shop}}
