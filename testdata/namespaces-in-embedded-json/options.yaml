namespaceMapping: {shop: stage}
