apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Istio
  sources: {url: https://github.com/istio/api, version: "b8f8791d9"}
helperPods:
  labels: {sidecar.istio.io/inject: "false", istio.io/dataplane-mode: none}
drills:
  namespaceLabels: {istio-injection: disabled}
resources:
  "*.istio.io":
    status: rebuilt
  "{peerauthentications,authorizationpolicies}.security.istio.io":
    networkPolicy: true
  "*.networking.istio.io":
    skip: {reason: not-in-drill, message: it would apply to the whole mesh}
  virtualservices.networking.istio.io:
    fields: {host: spec/hosts/*}
  gateways.networking.istio.io:
    fields:
      host: {path: spec/servers/*/hosts/*, pattern: "([^/]+)$"}
  configmaps:
    skip: {reason: source-cluster, when: {name: istio-ca-root-cert}}
