# Objects of old API versions. Each is tried in every one of its `versions`, as every one of its `kinds`.
#   has     what Kubernetes 1.34 must store of the converted object
#   warns   the codes of the conversion's warnings
#   unlike_the_server   why the result is not what a server's own conversion gives

- name: bare
  kinds: [Deployment]
  versions: [extensions/v1beta1]
  object:
    spec:
      template: &pod
        metadata: {labels: {app: web}}
        spec: {containers: [{name: c, image: example.test/web:1}]}
  has:
    metadata: {labels: {app: web}}
    spec:
      selector: &selector {matchLabels: {app: web}}
      strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 1}}
      revisionHistoryLimit: 2147483647
      progressDeadlineSeconds: 2147483647
- name: bare
  kinds: [Deployment]
  versions: [apps/v1beta1]
  object: {spec: {template: *pod}}
  has:
    spec:
      selector: *selector
      strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 25%}}
      revisionHistoryLimit: 2
      progressDeadlineSeconds: 600
- name: zeros
  kinds: [Deployment]
  versions: [extensions/v1beta1]
  object: {spec: {template: *pod, revisionHistoryLimit: 0, strategy: {rollingUpdate: {maxUnavailable: 0}}}}
  has: {spec: {revisionHistoryLimit: 0, strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}
- name: full
  kinds: [Deployment]
  versions: [extensions/v1beta1, apps/v1beta1]
  object:
    metadata: {labels: {team: a}}
    spec:
      template: *pod
      selector: &by-expression {matchExpressions: [{key: app, operator: Exists}]}
      strategy: {type: Recreate}
      rollbackTo: {revision: 3}
      revisionHistoryLimit: 4
      progressDeadlineSeconds: 90
  has:
    metadata: {labels: {team: a}, annotations: {deprecated.deployment.rollback.to: "3"}}
    spec: {selector: *by-expression, strategy: {type: Recreate}, revisionHistoryLimit: 4, progressDeadlineSeconds: 90}
- name: bare
  kinds: [DaemonSet]
  versions: [extensions/v1beta1]
  object: {spec: {template: *pod}}
  has: &on-delete {spec: {selector: *selector, updateStrategy: {type: OnDelete}}}
- name: full
  kinds: [DaemonSet]
  versions: [extensions/v1beta1]
  object: {spec: {template: *pod, templateGeneration: 7, updateStrategy: {type: RollingUpdate}}}
  has:
    metadata: {annotations: {deprecated.daemonset.template.generation: "7"}}
    spec: {updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 1}}}
- name: bare
  kinds: [StatefulSet]
  versions: [apps/v1beta1]
  object: {spec: {serviceName: web, template: *pod}}
  has: *on-delete
- name: full
  kinds: [StatefulSet]
  versions: [apps/v1beta1, apps/v1beta2]
  object: &stateful
    spec:
      serviceName: web
      selector: *selector
      template: *pod
      podManagementPolicy: Parallel
      updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 2}}
      volumeClaimTemplates:
      - {metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
  has: *stateful
- name: bare
  kinds: [ReplicaSet]
  versions: [extensions/v1beta1]
  object: {spec: {template: *pod}}
  has: {spec: {selector: *selector, replicas: 1}}
- name: bare
  kinds: [Deployment, DaemonSet, ReplicaSet, StatefulSet]
  versions: [apps/v1beta2]
  object: {spec: {selector: *selector, template: *pod}}
- name: bare
  kinds: [ControllerRevision]
  versions: [apps/v1beta1, apps/v1beta2]
  object: &revision {revision: 9007199254740993, data: {spec: {replicas: 2}}}
  has: *revision
- name: bare
  kinds: [CronJob]
  versions: [batch/v1beta1, batch/v2alpha1]
  object:
    spec:
      schedule: "0 3 * * *"
      jobTemplate: &job {spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: example.test/j:1}]}}}}
  has: {spec: {successfulJobsHistoryLimit: 3, failedJobsHistoryLimit: 1}}
- name: full
  kinds: [CronJob]
  versions: [batch/v1beta1]
  object: &cron
    spec: {schedule: "@daily", jobTemplate: *job, suspend: true, concurrencyPolicy: Forbid, startingDeadlineSeconds: 60,
      successfulJobsHistoryLimit: 0, failedJobsHistoryLimit: 5}
  has: *cron

- name: egress
  kinds: [NetworkPolicy]
  versions: [extensions/v1beta1]
  object: {spec: {podSelector: *selector, egress: [{ports: [{port: 53}], to: [{ipBlock: {cidr: 192.0.2.0/24}}]}]}}
  has: {spec: {policyTypes: [Ingress, Egress], egress: [{ports: [{port: 53, protocol: TCP}]}]}}
- name: bare
  kinds: [Ingress]
  versions: &ingress [extensions/v1beta1, networking.k8s.io/v1beta1]
  object: {spec: {backend: {serviceName: web, servicePort: 80}}}
  has: {spec: {defaultBackend: {service: {name: web, port: {number: 80}}}}}
- name: full
  kinds: [Ingress]
  versions: *ingress
  object:
    spec:
      ingressClassName: edge
      backend: {servicePort: 0, resource: &bucket {apiGroup: example.test, kind: Bucket, name: static}}
      tls: [{hosts: [shop.example.test], secretName: shop.tls}]
      rules:
      - host: shop.example.test
        http:
          paths:
          - {backend: {serviceName: web, servicePort: https}}
          - {path: /api, pathType: Prefix, backend: {serviceName: api, servicePort: 8080}}
          - {path: /img, backend: {resource: *bucket}}
      - host: idle.example.test
  has:
    spec:
      defaultBackend: {resource: *bucket}
      tls: [{secretName: shop.tls}]
      rules:
      - http:
          paths:
          - {pathType: ImplementationSpecific, backend: {service: {name: web, port: {name: https}}}}
          - {pathType: Prefix, backend: {service: {name: api, port: {number: 8080}}}}
          - {backend: {resource: *bucket}}
      - host: idle.example.test
- name: bad-secret-name
  kinds: [Ingress]
  versions: *ingress
  object: {spec: {backend: {serviceName: web, servicePort: 80}, tls: [{hosts: [a.example.test], secretName: other/tls}]}}
  has: {spec: {tls: [{hosts: [a.example.test]}]}}
  warns: [field-not-converted]
  unlike_the_server: v1 refuses the name in a write.
- name: bare
  kinds: [IngressClass]
  versions: [networking.k8s.io/v1beta1]
  object: {spec: {controller: example.test/edge}}
- name: full
  kinds: [IngressClass]
  versions: [networking.k8s.io/v1beta1]
  object: {spec: {controller: example.test/edge, parameters: *bucket}}
- name: bare
  kinds: [EndpointSlice]
  versions: &slices [discovery.k8s.io/v1beta1, discovery.k8s.io/v1alpha1]
  object: {addressType: IPv4, endpoints: [{addresses: [192.0.2.1]}]}
- name: full
  kinds: [EndpointSlice]
  versions: *slices
  object:
    addressType: IPv4
    ports: [{name: http, port: 80}]
    endpoints:
    - addresses: [192.0.2.1]
      conditions: {ready: true}
      nodeName: node-a
      topology: {kubernetes.io/hostname: node-a, topology.kubernetes.io/zone: north}
  has: {endpoints: [{nodeName: node-a, zone: north}]}
- name: other-topology
  kinds: [EndpointSlice]
  versions: *slices
  object:
    addressType: IP
    endpoints: [{addresses: ["2001:db8::1"], topology: {kubernetes.io/hostname: node-a, rack: r1}}]
  has: {addressType: IPv6, endpoints: [{nodeName: node-a}]}
  warns: [field-not-converted]
  unlike_the_server: v1 ignores deprecatedTopology in a write.
- name: bare
  kinds: [ServiceCIDR]
  versions: &addresses [networking.k8s.io/v1beta1, networking.k8s.io/v1alpha1]
  object: {spec: {cidrs: [198.51.100.0/24]}}
- name: bare
  kinds: [IPAddress]
  versions: *addresses
  object: {metadata: {name: 198.51.100.9}, spec: {parentRef: {resource: services, namespace: a, name: web}}}

- name: bare
  kinds: &webhooks [MutatingWebhookConfiguration, ValidatingWebhookConfiguration]
  versions: [admissionregistration.k8s.io/v1beta1]
  object:
    webhooks:
    - &webhook {name: check.example.test, sideEffects: None, clientConfig: {service: {namespace: a, name: check}}}
  has: {webhooks: [{failurePolicy: Ignore, matchPolicy: Exact, timeoutSeconds: 30, admissionReviewVersions: [v1beta1]}]}
- name: full
  kinds: *webhooks
  versions: [admissionregistration.k8s.io/v1beta1]
  object: &full-webhook
    webhooks:
    - <<: *webhook
      failurePolicy: Fail
      matchPolicy: Equivalent
      timeoutSeconds: 5
      admissionReviewVersions: [v1]
      objectSelector: *selector
      rules: [{apiGroups: [convert.example.test], apiVersions: [v1], resources: [things], operations: [CREATE]}]
  has: *full-webhook
- name: same-names
  kinds: *webhooks
  versions: [admissionregistration.k8s.io/v1beta1]
  object: {webhooks: [*webhook, *webhook, {<<: *webhook, name: check-2.example.test}]}
  has: {webhooks: [{name: check.example.test}, {name: check-3.example.test}, {name: check-2.example.test}]}
  warns: [webhook-renamed]
  unlike_the_server: v1 refuses repeated names in a write.
- name: bare
  kinds: [ValidatingAdmissionPolicy]
  versions: &policies [admissionregistration.k8s.io/v1beta1, admissionregistration.k8s.io/v1alpha1]
  object:
    spec:
      matchConstraints:
        resourceRules: [{apiGroups: [convert.example.test], apiVersions: [v1], resources: [things], operations: [CREATE]}]
      validations: [{expression: "true"}]
- name: full
  kinds: [ValidatingAdmissionPolicyBinding]
  versions: *policies
  object: &binding
    spec: {policyName: p, validationActions: [Warn], paramRef: {name: limits, parameterNotFoundAction: Allow}}
  has: *binding
- name: bare
  kinds: [ValidatingAdmissionPolicyBinding]
  versions: [admissionregistration.k8s.io/v1alpha1]
  object: {spec: {policyName: p, paramRef: {name: limits}}}
  has: {spec: {validationActions: [Deny], paramRef: {parameterNotFoundAction: Deny}}}
  unlike_the_server: Only 1.26 took a binding without actions.
- name: bare
  kinds: [APIService]
  versions: [apiregistration.k8s.io/v1beta1]
  object:
    metadata: {name: v1.convert.example.test}
    spec: {group: convert.example.test, version: v1, groupPriorityMinimum: 100, versionPriority: 10}

- name: full
  kinds: [Role, ClusterRole]
  versions: [rbac.authorization.k8s.io/v1beta1, rbac.authorization.k8s.io/v1alpha1]
  object: &role {rules: [{apiGroups: [""], resources: [pods], resourceNames: [web], verbs: [get]}]}
  has: *role
- name: full
  kinds: [RoleBinding, ClusterRoleBinding]
  versions: [rbac.authorization.k8s.io/v1beta1]
  object:
    roleRef: &role-ref {kind: ClusterRole, name: convert-none}
    subjects: [{kind: User, name: "*"}, {kind: Group, name: ops}, {kind: ServiceAccount, namespace: a, name: bot}]
  has: {subjects: [{kind: User, name: "*"}, {apiGroup: rbac.authorization.k8s.io}, {name: bot}]}
- name: full
  kinds: [RoleBinding, ClusterRoleBinding]
  versions: [rbac.authorization.k8s.io/v1alpha1]
  object:
    roleRef: *role-ref
    subjects:
    - {kind: User, name: "*"}
    - {kind: Group, name: ops, apiVersion: rbac.authorization.k8s.io/v1alpha1}
    - {kind: ServiceAccount, namespace: a, name: bot, apiVersion: v1}
  has: {subjects: [{kind: Group, name: "system:authenticated"}, {apiGroup: rbac.authorization.k8s.io}, {name: bot}]}

# `request` stands for a PEM request with that subject and those DNS names.
- name: named-signer
  kinds: [CertificateSigningRequest]
  versions: &requests [certificates.k8s.io/v1beta1]
  object: {spec: {request: {subject: CN=ada}, signerName: example.test/ca}}
  has: {spec: {signerName: example.test/ca, usages: [digital signature, key encipherment]}}
- name: kubelet-client
  kinds: [CertificateSigningRequest]
  versions: *requests
  object:
    spec:
      request: {subject: "CN=system:node:a,O=system:nodes"}
      usages: [digital signature, key encipherment, client auth]
  has: {spec: {signerName: kubernetes.io/kube-apiserver-client-kubelet}}
- name: kubelet-serving
  kinds: [CertificateSigningRequest]
  versions: *requests
  object:
    spec:
      request: {subject: "CN=system:node:a,O=system:nodes", dns: [a.example.test]}
      usages: [digital signature, key encipherment, server auth]
  has: {spec: {signerName: kubernetes.io/kubelet-serving}}
- name: legacy-client
  kinds: [CertificateSigningRequest]
  versions: *requests
  object: {spec: {request: {subject: CN=ada}, usages: [client auth, client auth, flying]}}
  has: {spec: {signerName: kubernetes.io/kube-apiserver-client, usages: [client auth]}}
  warns: [field-not-converted, signer-changed]
  unlike_the_server: v1 refuses the legacy signer in a write.
- name: legacy-server
  kinds: [CertificateSigningRequest]
  versions: *requests
  object:
    spec: {request: {subject: CN=web, dns: [web.a.svc]}, usages: [server auth], signerName: kubernetes.io/legacy-unknown}
  has: {spec: {signerName: restow.invalid/legacy-unknown}}
  warns: [signer-changed]
  unlike_the_server: v1 refuses the legacy signer in a write.

- name: bare
  kinds: [PriorityClass]
  versions: &priorities [scheduling.k8s.io/v1beta1, scheduling.k8s.io/v1alpha1]
  object: {value: 10}
- name: full
  kinds: [PriorityClass]
  versions: *priorities
  object: &priority {value: -5, description: Spare work, preemptionPolicy: Never}
  has: *priority
- name: full
  kinds: [Lease]
  versions: [coordination.k8s.io/v1beta1]
  object: {spec: {holderIdentity: a, leaseDurationSeconds: 15, renewTime: "2020-01-02T03:04:05.000006Z"}}
- name: bare
  kinds: [RuntimeClass]
  versions: [node.k8s.io/v1beta1]
  object: {handler: runsc}
- name: full
  kinds: [RuntimeClass]
  versions: [node.k8s.io/v1beta1]
  object: &runtime {handler: runsc, overhead: {podFixed: {cpu: 100m}}, scheduling: {nodeSelector: {sandbox: "yes"}}}
- name: full
  kinds: [RuntimeClass]
  versions: [node.k8s.io/v1alpha1]
  object: {spec: {runtimeHandler: runsc, overhead: {podFixed: {cpu: 100m}}, scheduling: {nodeSelector: {sandbox: "yes"}}}}
  has: *runtime
- name: full
  kinds: [Event]
  versions: [events.k8s.io/v1beta1]
  object:
    regarding: &pod-ref {kind: Pod, namespace: convert, name: web}
    note: Pulled the image
    reason: Pulled
    type: Normal
    reportingController: example.test/agent
    deprecatedSource: {component: kubelet}
    deprecatedCount: 3
    deprecatedFirstTimestamp: "2020-01-02T03:04:05Z"
    deprecatedLastTimestamp: "2020-01-02T04:04:05Z"
  has: {involvedObject: *pod-ref, message: Pulled the image, count: 3, reportingComponent: example.test/agent}

- name: bare
  kinds: [StorageClass]
  versions: &storage [storage.k8s.io/v1beta1]
  object: {provisioner: example.test/disk}
- name: full
  kinds: [StorageClass]
  versions: *storage
  object: {provisioner: example.test/disk, parameters: {tier: fast}, reclaimPolicy: Retain, allowVolumeExpansion: true,
    volumeBindingMode: WaitForFirstConsumer, mountOptions: [noatime],
    allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [north]}]}]}
- name: bare
  kinds: [CSIDriver]
  versions: *storage
  object: {spec: {}}
- name: full
  kinds: [CSIDriver]
  versions: *storage
  object: {spec: {attachRequired: false, podInfoOnMount: true, volumeLifecycleModes: [Ephemeral], fsGroupPolicy: File}}
- name: full
  kinds: [CSINode]
  versions: *storage
  object: {spec: {drivers: [{name: disk.example.test, nodeID: a, topologyKeys: [zone], allocatable: {count: 8}}]}}
- name: full
  kinds: [VolumeAttachment]
  versions: &storage-and-alpha [storage.k8s.io/v1beta1, storage.k8s.io/v1alpha1]
  object: {spec: {attacher: disk.example.test, nodeName: a, source: {persistentVolumeName: data}}}
- name: full
  kinds: [CSIStorageCapacity]
  versions: *storage-and-alpha
  object: {storageClassName: fast, capacity: 1Ti, nodeTopology: *selector}
- name: full
  kinds: [VolumeAttributesClass]
  versions: *storage-and-alpha
  object: {driverName: disk.example.test, parameters: {iops: "3000"}}

- name: bare
  kinds: [HorizontalPodAutoscaler]
  versions: [autoscaling/v2beta1, autoscaling/v2beta2]
  object: {spec: &scaling {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}
  has: {spec: {metrics: [{resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}}]}}
- name: full
  kinds: [HorizontalPodAutoscaler]
  versions: [autoscaling/v2beta2]
  object: &autoscaler
    spec:
      <<: *scaling
      behavior: {scaleDown: {stabilizationWindowSeconds: 60, policies: [{type: Pods, value: 1, periodSeconds: 30}]}}
      metrics:
      - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 60}}}
      - {type: Resource, resource: {name: memory, target: {type: AverageValue, averageValue: 1Gi}}}
      - {type: Pods, pods: {metric: &hits {name: hits, selector: *selector}, target: {type: AverageValue, averageValue: "5"}}}
      - {type: Object, object: {describedObject: &service {apiVersion: v1, kind: Service, name: web}, metric: *hits,
          target: {type: Value, value: "9"}}}
      - {type: External, external: {metric: *hits, target: {type: Value, value: "7"}}}
      - {type: External, external: {metric: {name: queue}, target: {type: AverageValue, averageValue: "2"}}}
  has: *autoscaler
- name: full
  kinds: [HorizontalPodAutoscaler]
  versions: [autoscaling/v2beta1]
  object:
    metadata:
      annotations:
        autoscaling.alpha.kubernetes.io/behavior: >-
          {"ScaleUp": {"StabilizationWindowSeconds": 0, "SelectPolicy": "Min",
          "Policies": [{"Type": "Percent", "Value": 50, "PeriodSeconds": 15}]},
          "ScaleDown": {"StabilizationWindowSeconds": 60, "SelectPolicy": "Max", "Tolerance": null,
          "Policies": [{"Type": "Pods", "Value": 1, "PeriodSeconds": 30}]}}
    spec:
      <<: *scaling
      metrics:
      - {type: Resource, resource: {name: cpu, targetAverageUtilization: 60}}
      - {type: Resource, resource: {name: memory, targetAverageValue: 1Gi}}
      - {type: Pods, pods: {metricName: hits, selector: *selector, targetAverageValue: "5"}}
      - {type: Object, object: {target: *service, metricName: hits, selector: *selector, targetValue: "9"}}
      - {type: External, external: {metricName: hits, metricSelector: *selector, targetValue: "7"}}
      - {type: External, external: {metricName: queue, targetAverageValue: "2"}}
  has: *autoscaler
- name: object-average
  kinds: [HorizontalPodAutoscaler]
  versions: [autoscaling/v2beta1]
  object:
    spec: {<<: *scaling, metrics: [{type: Object, object: {target: *service, metricName: hits, targetValue: "0", averageValue: "4"}}]}
  has: {spec: {metrics: [{object: {target: {type: AverageValue, averageValue: "4"}}}]}}
  unlike_the_server: A server writes that zero in a read, but refuses it in a write.
- name: container
  kinds: [HorizontalPodAutoscaler]
  versions: [autoscaling/v2beta1]
  object:
    spec: {<<: *scaling, metrics: [{type: ContainerResource, containerResource: {name: cpu, container: c, targetAverageUtilization: 50}}]}
  has: {spec: {metrics: [{containerResource: {container: c, target: {type: Utilization, averageUtilization: 50}}}]}}
  unlike_the_server: It is behind a feature gate in 1.21.

- name: full
  kinds: [PodDisruptionBudget]
  versions: [policy/v1beta1]
  object: &budget {spec: {maxUnavailable: 10%, selector: *selector}}
  has: *budget
- name: no-selector
  kinds: [PodDisruptionBudget]
  versions: [policy/v1beta1]
  object: {spec: {minAvailable: 1}}
- name: empty-selector
  kinds: [PodDisruptionBudget]
  versions: [policy/v1beta1]
  object: {spec: {minAvailable: 1, selector: {matchLabels: {}}}}
  has: {spec: {selector: {matchExpressions: [{key: &marker pdb.kubernetes.io/deprecated-v1beta1-empty-selector-match, operator: Exists}]}}}
- name: every-pod
  kinds: [PodDisruptionBudget]
  versions: [policy/v1beta1]
  object: {spec: {minAvailable: 1, selector: {matchExpressions: [{key: *marker, operator: DoesNotExist}]}}}

- name: full
  kinds: [FlowSchema]
  versions: [flowcontrol.apiserver.k8s.io/v1alpha1, flowcontrol.apiserver.k8s.io/v1beta1,
    flowcontrol.apiserver.k8s.io/v1beta2, flowcontrol.apiserver.k8s.io/v1beta3]
  object:
    spec:
      priorityLevelConfiguration: {name: global-default}
      distinguisherMethod: {type: ByUser}
      rules: [{subjects: [{kind: User, user: {name: ada}}], nonResourceRules: [{verbs: [get], nonResourceURLs: [/ada]}]}]
  has: {spec: {matchingPrecedence: 1000}}
- name: full
  kinds: [PriorityLevelConfiguration]
  versions: &assured [flowcontrol.apiserver.k8s.io/v1alpha1, flowcontrol.apiserver.k8s.io/v1beta1,
    flowcontrol.apiserver.k8s.io/v1beta2]
  object: {spec: {type: Limited, limited: {assuredConcurrencyShares: 7, limitResponse: {type: Queue, queuing: {queues: 16}}}}}
  has: {spec: {limited: {nominalConcurrencyShares: 7, limitResponse: {queuing: {queues: 16}}}}}
- name: zero
  kinds: [PriorityLevelConfiguration]
  versions: *assured
  object: {spec: {type: Limited, limited: {assuredConcurrencyShares: 0, limitResponse: {type: Reject}}}}
  has: &default-shares {spec: {limited: {nominalConcurrencyShares: 30}}}
- name: zero
  kinds: [PriorityLevelConfiguration]
  versions: [flowcontrol.apiserver.k8s.io/v1beta3]
  object: &no-shares {spec: {type: Limited, limited: {nominalConcurrencyShares: 0, limitResponse: {type: Reject}}}}
  has: *default-shares
- name: really-zero
  kinds: [PriorityLevelConfiguration]
  versions: [flowcontrol.apiserver.k8s.io/v1beta3]
  object: {<<: *no-shares, metadata: {annotations: {flowcontrol.k8s.io/v1beta3-preserve-zero-concurrency-shares: ""}}}
  has: *no-shares

- name: full
  kinds: [DeviceClass]
  versions: [resource.k8s.io/v1alpha3, resource.k8s.io/v1beta1, resource.k8s.io/v1beta2]
  object: {spec: {selectors: &cel [{cel: {expression: "true"}}]}}
- name: suitable-nodes
  kinds: [DeviceClass]
  versions: [resource.k8s.io/v1alpha3]
  object: {spec: {suitableNodes: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: Exists}]}]}}}
  warns: [field-not-converted]
- name: full
  kinds: [ResourceClaim]
  versions: &flat-requests [resource.k8s.io/v1alpha3, resource.k8s.io/v1beta1]
  object: &flat-claim
    spec:
      devices:
        requests:
        - {name: gpu, deviceClassName: gpu, count: 2, selectors: *cel}
        - {name: any, deviceClassName: "", firstAvailable: &choices [{name: big, deviceClassName: gpu}]}
  has: &claim
    spec:
      devices:
        requests:
        - {name: gpu, exactly: {deviceClassName: gpu, count: 2, selectors: *cel}}
        - {name: any, firstAvailable: *choices}
- {name: full, kinds: [ResourceClaimTemplate], versions: *flat-requests, object: {spec: *flat-claim}, has: {spec: *claim}}
- {name: full, kinds: [ResourceClaim], versions: [resource.k8s.io/v1beta2], object: *claim, has: *claim}
- {name: full, kinds: [ResourceClaimTemplate], versions: [resource.k8s.io/v1beta2], object: {spec: *claim}}
- name: full
  kinds: [ResourceSlice]
  versions: [resource.k8s.io/v1beta2]
  object: &devices
    spec:
      <<: &pool {driver: gpu.example.test, nodeName: a, pool: {name: a, generation: 1, resourceSliceCount: 1}}
      devices: [{name: gpu-0, attributes: &model {model: {string: big}}, capacity: {memory: {value: 8Gi}}}]
- name: full
  kinds: [ResourceSlice]
  versions: [resource.k8s.io/v1beta1]
  object: {spec: {<<: *pool, devices: [{name: gpu-0, basic: {attributes: *model, capacity: {memory: {value: 8Gi}}}}]}}
  has: *devices
- name: full
  kinds: [ResourceSlice]
  versions: [resource.k8s.io/v1alpha3]
  object: {spec: {<<: *pool, devices: [{name: gpu-0, basic: {attributes: *model, capacity: {memory: 8Gi}}}]}}
  has: *devices
