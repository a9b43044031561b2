# The options are a Velero Restore and the ConfigMap of its rules, as kubectl would print them.
# The Restore has a name, so each object gets Velero's two labels. A backup that is no file is called stdin.
# The rule leaves one replica, and the pause records that number for `restow resume`.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop, labels: {app: web}}
spec:
  replicas: 12
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec: {containers: [{name: web, image: web, env: [{name: SEND_MAIL, value: "true"}]}]}
---
# A patch that cannot be applied fails the item, so that it does not come back unpatched.
apiVersion: apps/v1
kind: Deployment
metadata: {name: without-env, namespace: shop, labels: {app: web}}
spec:
  replicas: 2
  selector: {matchLabels: {app: plain}}
  template: {metadata: {labels: {app: plain}}, spec: {containers: [{name: web, image: web}]}}
---
# The Restore's selector leaves this out.
{apiVersion: v1, kind: ConfigMap, metadata: {name: unlabelled, namespace: shop}}
