# The mapping is applied now. The second option acts in a restore, so the tarball carries it.
namespaceMapping: {shop: stage}
preserveNodePorts: true
