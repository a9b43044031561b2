- item: namespaces/shop
  outcome: written
- item: storageclasses.storage.k8s.io/gp3
  outcome: written
  actions:
  - other-cloud
  warnings:
  - code: cloud-volume
    message: ebs.csi.aws.com means nothing on gcp, so no volume is made or mounted; see --storage-class-mappings
- item: persistentvolumes/orders
  outcome: written
  actions:
  - other-cloud
  warnings:
  - code: cloud-finalizer
    message: dropped external-attacher/ebs-csi-aws-com, which no controller on gcp would remove
  - code: cloud-volume
    message: ebs.csi.aws.com means nothing on gcp, so no volume is made or mounted; see --storage-class-mappings
- item: serviceaccounts/shop/mail
  outcome: written
  actions:
  - other-cloud
  warnings:
  - code: cloud-identity
    message: eks.amazonaws.com/role-arn means nothing on gcp, so Pods get no cloud credentials; see --annotation-mappings
- item: serviceaccounts/shop/web
  outcome: written
  actions:
  - map-annotations
- item: services/shop/orders
  outcome: written
  actions:
  - internal-load-balancer
  - other-cloud
  warnings:
  - code: load-balancer-kept-internal
    message: 'it was internal, so it gets networking.gke.io/load-balancer-type: Internal'
  - code: cloud-finalizer
    message: dropped service.k8s.aws/resources, which no controller on gcp would remove
  - code: cloud-load-balancer-class
    message: service.k8s.aws/nlb means nothing on gcp, so it gets no address. Remove /spec/loadBalancerClass with
      a rule
- item: deployments.apps/shop/mail
  outcome: written
  actions:
  - other-cloud
  warnings:
  - code: cloud-node-pool
    message: eks.amazonaws.com/nodegroup means nothing on gcp, so no node will fit; see --label-mappings
- item: deployments.apps/shop/web
  outcome: written
  actions:
  - map-labels
- item: ingresses.networking.k8s.io/shop/admin
  outcome: written
  actions:
  - map-annotations
  - map-ingress-classes
  - internal-load-balancer
  warnings:
  - code: load-balancer-kept-internal
    message: 'it was internal, so it gets kubernetes.io/ingress.class: gce-internal'
- item: ingresses.networking.k8s.io/shop/web
  outcome: written
  actions:
  - map-annotations
  - map-ingress-classes
