apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Antrea
  sources: {url: https://github.com/antrea-io/antrea, version: "fc70f2bb7"}
drills:
  policyAgents: antrea-agent
resources:
  "{,cluster}networkpolicies.crd.antrea.io":
    networkPolicy: true
  tiers.crd.antrea.io:
    order: before networkpolicies.networking.k8s.io
