# Every object loses its status, and the metadata that a server assigns.
# A Pod also loses its node, its priority, its address, its old token and its debug containers.
apiVersion: v1
kind: Pod
metadata:
  name: web
  namespace: shop
  uid: 0b0e7a52-6f0e-4c59-9d53-0d3a4a1f6c11
  resourceVersion: "4711"
  creationTimestamp: "2024-01-01T00:00:00Z"
  annotations: {cni.projectcalico.org/podIP: 10.1.1.1/32, note: stays}
spec:
  nodeName: n1
  priority: 7
  containers:
  - name: web
    image: web
    volumeMounts:
    - {name: default-token-x7k2q, mountPath: /var/run/secrets/kubernetes.io/serviceaccount}
    - {name: default-token-cache, mountPath: /cache}
  ephemeralContainers: [{name: debug, image: shell}]
  volumes:
  - {name: default-token-x7k2q, secret: {secretName: default-token-x7k2q}}
  - {name: default-token-cache, emptyDir: {}}
status: {phase: Running, podIP: 10.1.1.1}
---
# A Job loses the labels and the selector that hold its old UID.
apiVersion: batch/v1
kind: Job
metadata: {name: load, namespace: shop, labels: {batch.kubernetes.io/controller-uid: old, team: blue}}
spec:
  selector: {matchLabels: {batch.kubernetes.io/controller-uid: old}}
  template:
    metadata: {labels: {batch.kubernetes.io/controller-uid: old, team: blue}}
    spec: {restartPolicy: Never, containers: [{name: main, image: load}]}
---
# autoscaling/v1 shows a part of the status in annotations.
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata:
  name: web
  namespace: shop
  annotations: {autoscaling.alpha.kubernetes.io/conditions: '[{"type":"AbleToScale"}]', note: stays}
spec: {maxReplicas: 5, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}
