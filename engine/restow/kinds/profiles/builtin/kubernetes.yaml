apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Kubernetes
  sources:
  - {url: https://github.com/kubernetes/api, version: "v0.34.0"}
  - {url: https://github.com/kubernetes/apiserver, version: "24a394e51"}
  - {url: https://github.com/kubernetes/kube-aggregator, version: "232ca687a"}
  - {url: https://github.com/kubernetes/apiextensions-apiserver, version: "1aa2717a5"}
  - {url: https://github.com/kubernetes/autoscaler, version: "55c37cd5e"}
  - {url: https://github.com/kubernetes-csi/external-snapshotter, version: "afb2f0d85"}
  - {url: https://github.com/kubernetes-sigs/jobset, version: "08dfbdfd6"}
  - {url: https://github.com/kubernetes-sigs/network-policy-api, version: "v0.1.7"}
  - {url: https://github.com/kubernetes-sigs/network-policy-api, version: "0eec1b0e5"}
podTemplate:
  image: ["spec/{containers,initContainers}/*/image", spec/volumes/*/image/reference]
  namespace:
  - spec/affinity/pod{,Anti}Affinity/requiredDuringSchedulingIgnoredDuringExecution/*/namespaces/*
  - spec/affinity/pod{,Anti}Affinity/preferredDuringSchedulingIgnoredDuringExecution/*/podAffinityTerm/namespaces/*
  storageClass:
  - spec/volumes/*/ephemeral/volumeClaimTemplate/spec/storageClassName
  - spec/volumes/*/ephemeral/volumeClaimTemplate/metadata/annotations/volume.beta.kubernetes.io~1storage-class
  node: spec/nodeName
  nodeSelector:
  - spec/nodeSelector
  - spec/affinity/nodeAffinity/requiredDuringSchedulingIgnoredDuringExecution/nodeSelectorTerms/*/match{Expressions,Fields}/*
  - spec/affinity/nodeAffinity/preferredDuringSchedulingIgnoredDuringExecution/*/preference/match{Expressions,Fields}/*
fieldManagers:
  platform: ["kube-{controller-manager,scheduler,apiserver}", kubelet]
  controllers: [csi-*, "*{controller,operator,provisioner}*"]
drivers:
  fileShares: "*{nfs,smb}.csi.k8s.io"
drills:
  policyAgents: [kube-network-policies, azure-npm]
resources:
  "*.{k8s,x-k8s}.io":
    status: rebuilt
  # Pods, ReplicaSets and Jobs come and go, so nobody misses one.
  "{cronjobs.batch,replicationcontrollers,{daemonsets,deployments,statefulsets}.apps,persistentvolumeclaims}":
    workload: true
  resourceclaimtemplates.resource.k8s.io:
    order: before pods
  volumeattributesclasses.storage.k8s.io:
    order: before persistentvolumes
  namespaces:
    fields:
      namespace: [metadata/name, metadata/labels/kubernetes.io~1metadata.name]
  configmaps:
    skip:
    - reason: source-cluster
      when:
      - name: kube-root-ca.crt
      - namespace: kube-system
        name: [extension-apiserver-authentication, kube-apiserver-legacy-service-account-token-tracking]
      - {namespace: kube-public, name: cluster-info}
    - reason: cluster-config
      when:
        namespace: kube-system
        name: [kube-proxy, coredns, kube-dns, kube-dns-autoscaler, cluster-autoscaler-status]
  secrets:
    skip:
    - {reason: cluster-config, when: {namespace: kube-system, name: bootstrap-token-*}}
    - {reason: source-cluster, when: {label: restow.io/journal}}
  services:
    skip: {reason: cluster-config, when: {namespace: kube-system, name: kube-dns}}
    clone:
      addresses: [spec/loadBalancerIP, spec/externalIPs]
  "{configmaps,secrets,services,serviceaccounts}":
    skip:
      reason: cluster-config
      when:
      - {namespace: kube-system, label: addonmanager.kubernetes.io/mode=Reconcile}
      - {namespace: kube-system, annotation: addonmanager.kubernetes.io/mode=Reconcile}
  "{services,endpoints,endpointslices.discovery.k8s.io}":
    skip: {reason: source-cluster, when: {namespace: default, name: kubernetes}}
  endpoints:
    fields:
      namespace: subsets/*/{addresses,notReadyAddresses}/*/targetRef/namespace
  endpointslices.discovery.k8s.io:
    fields:
      namespace: endpoints/*/targetRef/namespace
  ingresses.networking.k8s.io:
    fields:
      ingressClass: [spec/ingressClassName, metadata/annotations/kubernetes.io~1ingress.class]
      host: spec/rules/*/host
      tlsHost: spec/tls/*/hosts/*
  ingressclasses.networking.k8s.io:
    fields:
      namespace: spec/parameters/namespace
  "{networkpolicies.networking,{admin,baselineadmin,cluster}networkpolicies.policy.networking}.k8s.io":
    networkPolicy: true
  statefulsets.apps:
    fields:
      storageClass:
      - spec/volumeClaimTemplates/*/spec/storageClassName
      - spec/volumeClaimTemplates/*/metadata/annotations/volume.beta.kubernetes.io~1storage-class
  "{persistentvolumeclaims,persistentvolumes}":
    fields:
      storageClass: [spec/storageClassName, metadata/annotations/volume.beta.kubernetes.io~1storage-class]
  persistentvolumeclaims:
    fields:
      namespace: spec/dataSourceRef/namespace
      nodeSelector: spec/selector/matchLabels
  persistentvolumes:
    fields:
      namespace:
      - spec/claimRef/namespace
      - spec/csi/{controllerPublish,controllerExpand,nodeStage,nodePublish,nodeExpand}SecretRef/namespace
      nodeSelector:
      - metadata/labels
      - spec/nodeAffinity/required/nodeSelectorTerms/*/match{Expressions,Fields}/*
  storageclasses.storage.k8s.io:
    fields:
      namespace:
      - parameters/csi.storage.k8s.io~1{provisioner,controller-{publish,expand},node-{stage,publish,expand}}-secret-namespace
      nodeSelector: [parameters, allowedTopologies/*/matchLabelExpressions/*]
  volumesnapshotcontents.snapshot.storage.k8s.io:
    fields:
      namespace: spec/volumeSnapshotRef/namespace
  horizontalpodautoscalers.autoscaling:
    scaleTarget: spec/scaleTargetRef
  verticalpodautoscalers.autoscaling.k8s.io:
    scaleTarget: spec/targetRef
  "{,cluster}rolebindings.rbac.authorization.k8s.io":
    fields:
      namespace:
      - subjects/*/namespace
      - {path: subjects/*/name, pattern: "^system:serviceaccounts?:([^:]+)"}
  "{mutating,validating}webhookconfigurations.admissionregistration.k8s.io":
    fields:
      namespace: webhooks/*/clientConfig/service/namespace
  validatingadmissionpolicybindings.admissionregistration.k8s.io:
    fields:
      namespace: spec/paramRef/namespace
  apiservices.apiregistration.k8s.io:
    fields:
      namespace: spec/service/namespace
    skip: {reason: source-cluster, when: {label: kube-aggregator.kubernetes.io/automanaged}}
  customresourcedefinitions.apiextensions.k8s.io:
    fields:
      namespace: spec/conversion/{webhook/clientConfig,webhookClientConfig}/service/namespace
  priorityclasses.scheduling.k8s.io:
    skip: {reason: source-cluster, when: {name: "system-{node,cluster}-critical"}}
  # Made anew in the name of whoever restores it, a node's request might be approved without anyone looking.
  certificatesigningrequests.certificates.k8s.io:
    skip: {reason: source-cluster, when: {path: spec/username, in: "system:{node,bootstrap}:*"}}
  # A kubelet asks for each in the name of one Pod, which it knows by its UID.
  podcertificaterequests.certificates.k8s.io:
    skip: {reason: source-cluster}
  "{flowschemas,prioritylevelconfigurations}.flowcontrol.apiserver.k8s.io":
    skip: {reason: source-cluster, when: {annotation: apf.kubernetes.io/autoupdate-spec=true}}
  flowschemas.flowcontrol.apiserver.k8s.io:
    fields:
      namespace: spec/rules/*/{subjects/*/serviceAccount/namespace,resourceRules/*/namespaces/*}
  jobsets.jobset.x-k8s.io:
    skip: {reason: completed, when: {path: status/terminalState}}
