apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Cilium
  sources:
  - {url: https://github.com/cilium/cilium, version: "02a397a7f"}
  - {url: https://github.com/cilium/charts, version: "009b5e958"}
drills:
  policyAgents: [cilium, anetd]
resources:
  cilium{,clusterwide}networkpolicies.cilium.io:
    networkPolicy: true
  cilium{nodes,identities,endpoints,endpointslices}.cilium.io:
    skip:
      reason: generated
      message: the network plugin makes its own, for the target's nodes and Pods
  services:
    clone:
      addressAnnotations: [lbipam.cilium.io/ips, io.cilium/lb-ipam-ips]
  configmaps:
    skip:
      reason: cluster-config
      when: {namespace: kube-system, name: cilium-config}
      message: each Kubernetes cluster has its own
