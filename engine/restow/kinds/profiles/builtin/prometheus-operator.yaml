apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Prometheus Operator
  sources: {url: https://github.com/prometheus-operator/prometheus-operator, version: "6adcebc50"}
resources:
  "*.monitoring.coreos.com":
    status: rebuilt
  "{servicemonitors,podmonitors,probes,scrapeconfigs,prometheusrules,alertmanagerconfigs}.monitoring.coreos.com":
    skip: {reason: not-in-drill, message: the cluster's Prometheus would raise alerts about the drill}
  "{service,pod}monitors.monitoring.coreos.com":
    fields: {namespace: spec/namespaceSelector/matchNames/*}
  "{prometheuses,prometheusagents,alertmanagers,thanosrulers}.monitoring.coreos.com":
    fields: {image: spec/image, storageClass: spec/storage/volumeClaimTemplate/spec/storageClassName}
    pauseReconcile: {spec: {paused: true}}
