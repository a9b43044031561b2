apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Gateway API
  sources: {url: https://github.com/kubernetes-sigs/gateway-api, version: "4564255ac"}
resources:
  gateways.gateway.networking.k8s.io:
    fields:
      namespace:
      - spec/listeners/*/tls/certificateRefs/*/namespace
      - spec/tls/backend/clientCertificateRef/namespace
      - spec/tls/frontend/{default,perPort/*/tls}/validation/caCertificateRefs/*/namespace
      host: spec/listeners/*/hostname
    clone:
      addresses: spec/addresses
  "{http,grpc,tls,tcp,udp}routes.gateway.networking.k8s.io":
    fields:
      namespace: spec/{parentRefs,rules/*/backendRefs}/*/namespace
  "{tcp,udp}routes.gateway.networking.k8s.io":
    skip: {reason: not-in-drill, message: no traffic may come into a drill}
  "{http,grpc,tls}routes.gateway.networking.k8s.io":
    fields: {host: spec/hostnames/*}
  "{http,grpc}routes.gateway.networking.k8s.io":
    fields:
      namespace: spec/rules/*/{filters,backendRefs/*/filters}/*/requestMirror/backendRef/namespace
  httproutes.gateway.networking.k8s.io:
    fields:
      namespace: spec/rules/*/{filters,backendRefs/*/filters}/*/externalAuth/backendRef/namespace
  referencegrants.gateway.networking.k8s.io:
    fields: {namespace: spec/from/*/namespace}
