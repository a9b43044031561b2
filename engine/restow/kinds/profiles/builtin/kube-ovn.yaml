apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Kube-OVN
  sources: {url: https://github.com/kubeovn/kube-ovn, version: "1533681d7"}
drills:
  policyAgents: kube-ovn-cni
resources:
  pods:
    drop:
      annotations: ovn.kubernetes.io/{allocated,cidr,gateway,ip_address,mac_address,routed}*
