version: v1
resourceModifierRules:
- conditions: {groupResource: pods}
  patches: [{operation: add, path: /spec/nodeName, value: new-node}]
