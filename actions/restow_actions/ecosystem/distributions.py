"""What each distribution or installer of Kubernetes keeps for itself in a cluster."""

from typing import NamedTuple

from restow.sdk import Obj, Ref, dig, globs

_RBAC = "*.rbac.authorization.k8s.io"
_WEBHOOKS = "*webhookconfigurations.admissionregistration.k8s.io"
_SYSTEM = "kube-system"
_SETTINGS = "configmaps secrets services serviceaccounts"


class Owned(NamedTuple):
    """Objects that belong to one cluster. The first three fields are globs, with spaces between them."""

    resources: str
    namespaces: str  # Empty at cluster scope.
    names: str = "*"
    mark: tuple[str, str] | None = None  # A label or annotation that they have, and a glob on its value.

    def covers(self, ref: Ref, body: Obj) -> bool:
        fields = zip((self.resources, self.namespaces, self.names), ref, strict=True)
        if not all(globs.matches_any(tuple(row.split(" ")), value) for row, value in fields):
            return False
        if not self.mark:
            return True
        values = (dig(body, "metadata", marks, self.mark[0]) for marks in ("labels", "annotations"))
        return any(globs.matches_any(self.mark[1:], value) for value in values if isinstance(value, str))


CLUSTER_CONFIG: dict[str, tuple[Owned, ...]] = {
    "Kubernetes": (
        Owned("secrets", _SYSTEM, "bootstrap-token-*"),
        Owned(
            "configmaps", _SYSTEM, "kube-proxy coredns kube-dns kube-dns-autoscaler cluster-autoscaler-status"
        ),
        Owned("configmaps", _SYSTEM, "cilium-config calico-config canal-config kube-flannel-cfg"),
        Owned("configmaps", "kube-flannel", "kube-flannel-cfg"),
        Owned("services", _SYSTEM, "kube-dns"),
        Owned(_SETTINGS, _SYSTEM, mark=("addonmanager.kubernetes.io/mode", "Reconcile")),
    ),
    "kubeadm": (
        Owned("configmaps", _SYSTEM, "kubeadm-config kubelet-config kubelet-config-1.*"),
        Owned("secrets", _SYSTEM, "kubeadm-certs"),
        Owned(_RBAC, " kube-system kube-public", "kubeadm:*"),
    ),
    "EKS": (
        Owned("configmaps", _SYSTEM, "aws-auth amazon-vpc-cni kube-proxy-config"),
        Owned("configmaps", _SYSTEM, "eks-certificates-controller cp-vpc-resource-controller"),
        Owned("serviceaccounts", _SYSTEM, "aws-node"),
        Owned(_SETTINGS, _SYSTEM, mark=("eks.amazonaws.com/component", "*")),
        Owned(_RBAC, " kube-system", "eks:*"),
        Owned(_WEBHOOKS, "", "pod-identity-webhook vpc-resource-*-webhook eks-*-webhook"),
        Owned("cninodes.vpcresources.k8s.aws eniconfigs.crd.k8s.amazonaws.com", ""),
    ),
    "GKE": (
        Owned("configmaps", _SYSTEM, "ingress-uid clustermetrics cluster-kubestore gke-common-webhook-*"),
        Owned("configmaps", _SYSTEM, "ingress-gce-lock kubedns-config-images"),
        Owned(_SETTINGS, _SYSTEM, mark=("components.gke.io/component-name", "*")),
        Owned(_WEBHOOKS, "", "*.config.common-webhooks.networking.gke.io"),
        Owned("*", "gke-managed-* gmp-system"),
        Owned("memberships.hub.gke.io", ""),
    ),
    "AKS": (
        Owned(_SETTINGS, _SYSTEM, mark=("kubernetes.azure.com/managedby", "aks")),
        Owned("configmaps", _SYSTEM, "coredns-autoscaler azure-ip-masq-agent-config-reconciled"),
        Owned("secrets", _SYSTEM, "konnectivity-certs azure-cloud-provider"),
        Owned(_WEBHOOKS, "", "aks-node-*-webhook aks-webhook-admission-controller"),
        Owned(_WEBHOOKS, "", "aks-*", mark=("addonmanager.kubernetes.io/mode", "*")),
        Owned(_WEBHOOKS, "", mark=("kubernetes.azure.com/managedby", "aks")),
        Owned("nodenetworkconfigs.acn.azure.com", _SYSTEM),
    ),
    "k3s": (
        Owned("secrets", _SYSTEM, "k3s-serving *.node-password.k3s"),
        Owned("configmaps", _SYSTEM, "cluster-dns k3s-etcd-snapshots"),
        Owned("*", _SYSTEM, mark=("objectset.rio.cattle.io/owner-gvk", "k3s.cattle.io/v1, Kind=Addon")),
        Owned("addons.k3s.cattle.io etcdsnapshotfiles.k3s.cattle.io", " kube-system"),
    ),
    "RKE2": (
        Owned("secrets", _SYSTEM, "rke2-serving *.node-password.rke2 sh.helm.release.v1.rke2-*"),
        Owned("configmaps services helmcharts.helm.cattle.io", _SYSTEM, "rke2-*"),
    ),
    "Rancher": (
        Owned("configmaps secrets", _SYSTEM, "full-cluster-state"),
        Owned("secrets", "cattle-system", "cattle-credentials-* stv-aggregation"),
    ),
    "OpenShift": (
        Owned("*.config.openshift.io *.machineconfiguration.openshift.io", ""),
        Owned("*.operator.openshift.io", "", "cluster default"),
        Owned("oauthaccesstokens.oauth.openshift.io oauthauthorizetokens.oauth.openshift.io", ""),
        Owned("configmaps", _SYSTEM, "cluster-config-v1 root-ca bootstrap"),
        Owned("secrets", _SYSTEM, mark=("cloudcredential.openshift.io/mode", "*")),
        Owned("secrets", "openshift-*", mark=("cloudcredential.openshift.io/credentials-request", "*")),
        Owned("secrets", "openshift-console", "console-oauth-config"),
        Owned("secrets", _SYSTEM, "kubeadmin aws-creds azure-credentials gcp-credentials vsphere-creds"),
        Owned("secrets", "openshift-ingress openshift-ingress-operator", "router-certs-default router-ca"),
        Owned("ingresscontrollers.operator.openshift.io", "openshift-ingress-operator", "default"),
        Owned("*", "openshift-config openshift-config-managed openshift-etcd* openshift-kube-*"),
        Owned("*", "openshift-apiserver* openshift-oauth-apiserver openshift-authentication*"),
        Owned("*", "openshift-machine-api* openshift-machine-config-*"),
        Owned("*", "openshift-service-ca* openshift-cluster-version openshift-dns*"),
        Owned("*", "openshift-ovn-kubernetes openshift-sdn openshift-multus openshift-network-*"),
    ),
}
