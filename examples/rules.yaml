version: v1
resourceModifierRules:
- conditions:
    groupResource: ingresses.networking.k8s.io
  patches:
  - {operation: regexReplace, path: /spec/rules/*/host, pattern: '\bprod\b', value: stage}
- conditions:
    groupResource: configmaps
    resourceNameRegex: ^web$
  patches:
  - {operation: replace, path: /data/DATABASE, value: "orders.stage.svc:5432"}
