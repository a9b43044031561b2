apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Calico
  sources: {url: https://github.com/projectcalico/calico, version: "87c15906f"}
fieldManagers:
  controllers: calico
drills:
  policyAgents: [calico-node, canal]
resources:
  "{,global}networkpolicies.{crd.,}projectcalico.org":
    networkPolicy: true
  tiers.{crd.,}projectcalico.org:
    order: before networkpolicies.networking.k8s.io
  "{ipamblocks,ipamhandles,blockaffinities}.{crd.,}projectcalico.org":
    skip:
      reason: generated
      message: the network plugin makes its own, for the target's nodes and Pods
  pods:
    drop:
      annotations: cni.projectcalico.org/{podIP,containerID}*
  services:
    clone:
      addressAnnotations: projectcalico.org/loadBalancerIPs
  configmaps:
    skip:
      reason: cluster-config
      when: {namespace: kube-system, name: [calico-config, canal-config]}
      message: each Kubernetes cluster has its own
