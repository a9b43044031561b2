namespaceMapping: {shop: shop-copy}
