apiVersion: apps/v1
kind: Deployment
metadata: {name: web, labels: {app: web}}
spec:
  replicas: 12
  template: {spec: {containers: [{name: web, image: web, env: [{name: SEND_MAIL, value: "true"}]}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: without-env, labels: {app: web}}
spec: {replicas: 1, template: {spec: {containers: [{name: web, image: web}]}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: unlabelled}}
