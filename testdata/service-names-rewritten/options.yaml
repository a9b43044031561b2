namespaceMapping: {shop: stage}
rewriteServiceNames: true
