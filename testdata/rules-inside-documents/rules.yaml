version: v1
resourceModifierRules:
- conditions: {groupResource: "{configmaps,secrets}"}
  patches:
  - {operation: replace, path: /data/*, inside: /database/host, value: db.stage.example}
- conditions:
    groupResource: configmaps
    matches: [{path: /data/app.yaml, inside: /mail, exists: true}]
  patches:
  - {operation: remove, path: /data/app.yaml, inside: /mail}
  - {operation: add, path: /data/app.yaml, inside: /peers/-, value: b.stage.example}
  - {operation: add, path: "/data/*.{yaml,json}", glob: true, inside: /drill, value: true}
  - {operation: remove, path: /metadata/annotations/old.example~1*, glob: true}
