# The init hook of the options goes ahead of the Pod's own init containers.
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop, labels: {app: web}}
spec: {initContainers: [{name: migrate, image: web}], containers: [{name: web, image: web}]}
---
# A Job's Pod comes back if it has a hook, though YAML can neither run an exec hook nor keep an owner.
apiVersion: v1
kind: Pod
metadata:
  name: load-x7k2q
  namespace: shop
  annotations: {post.hook.restore.velero.io/command: '["/bin/replay", "--all"]'}
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: load, uid: old, controller: true}]
spec: {restartPolicy: Never, containers: [{name: main, image: load}]}
