- item: persistentvolumeclaims/shop/large
  outcome: written
  made:
  - namespaces/shop
- item: persistentvolumeclaims/shop/small
  outcome: written
  actions:
  - minimum-disk-size
  warnings:
  - code: disk-size-raised
    message: 5Gi was raised to 20Gi, Alibaba Cloud's smallest disk
