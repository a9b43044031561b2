- item: persistentvolumes/disk
  outcome: written
  actions:
  - map-nodes
  - map-storage-classes
  - map-zones
  warnings:
  - code: disk-not-moved
    message: it now asks for nodes in north-2b, but its disk disk-1 stays in east-1a. Copy the disk there, and set
      the copy's ID with a rule
- item: persistentvolumeclaims/shop/on-a-mapped-node
  outcome: written
  made:
  - namespaces/shop
  actions:
  - claim
  - map-nodes
  - map-storage-classes
- item: persistentvolumeclaims/shop/on-another-node
  outcome: written
  actions:
  - claim
- item: configmaps/velero/node-agent-config
  outcome: written
  made:
  - namespaces/velero
  actions:
  - map-data-path
- item: statefulsets.apps/shop/db
  outcome: written
  actions:
  - map-images
  - map-nodes
  - map-storage-classes
  - map-zones
- warnings:
  - code: mapping-unmatched
    message: no restored item has the storage class 'tape'
