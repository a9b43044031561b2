provider: gcp
ingressClassMapping: {alb: gce}
labelMapping: {eks.amazonaws.com/nodegroup=web: cloud.google.com/gke-nodepool=default-pool}
annotationMapping:
  alb.ingress.kubernetes.io/*: "-"
  eks.amazonaws.com/role-arn=arn:aws:iam::111122223333:role/web: iam.gke.io/gcp-service-account=web@shop.iam.gserviceaccount.com
