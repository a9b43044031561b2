apiVersion: restow.io/v1
kind: Profile
metadata:
  title: OVN-Kubernetes
  sources: {url: https://github.com/ovn-kubernetes/ovn-kubernetes, version: "8871cd9ce"}
drills:
  policyAgents: ovnkube-node
resources:
  egressfirewalls.k8s.ovn.org:
    networkPolicy: true
  pods:
    drop: {annotations: k8s.ovn.org/pod-networks*}
