- item: customresourcedefinitions.apiextensions.k8s.io/databases.shop.example
  outcome: written
- item: databases.shop.example/shop/orders
  outcome: written
  made:
  - namespaces/shop
  actions:
  - map-images
  - map-storage-classes
- warnings:
  - code: mapping-unmatched
    message: no restored item has the storage class 'fast'
