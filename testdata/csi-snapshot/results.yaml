- item: volumesnapshotcontents.snapshot.storage.k8s.io/content-1
  outcome: written
- item: volumesnapshots.snapshot.storage.k8s.io/shop/velero-orders
  outcome: written
- item: persistentvolumes/disk
  outcome: written
- item: persistentvolumeclaims/shop/orders
  outcome: written
---
- item: volumesnapshotcontents.snapshot.storage.k8s.io/content-1
  outcome: skipped
  reason: made-anew
  message: each snapshot that is restored gets a new content
  actions:
  - volume-data
- item: volumesnapshots.snapshot.storage.k8s.io/shop/velero-orders
  outcome: skipped
  reason: made-anew
  message: it holds the data of the claim orders, which makes its own copy of it
  made:
  - namespaces/shop
  actions:
  - volume-data
- item: persistentvolumes/disk
  outcome: skipped
  reason: provisioned-anew
  message: its claim gets a new volume, from a CSI snapshot
  actions:
  - volume-data
- item: persistentvolumeclaims/shop/orders
  outcome: written
  actions:
  - claim
  - volume-data
  warnings:
  - code: data-not-restored
    message: its data is in a CSI snapshot, which only a restore brings back
