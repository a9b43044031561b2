- item: persistentvolumes/disk
  outcome: written
  actions: [map-nodes, map-storage-classes, map-zones]
- item: persistentvolumeclaims/shop/on-a-mapped-node
  outcome: written
  actions: [claim, map-nodes, map-storage-classes]
  made:
  - {resource: namespaces, namespace: '', name: shop}
- item: persistentvolumeclaims/shop/on-another-node
  outcome: written
  actions: [claim]
- item: statefulsets.apps/shop/db
  outcome: written
  warnings:
  - {code: invalid-for-target, message: 'Kubernetes 1.34 will refuse it: spec.volumeClaimTemplates[] needs accessModes and
      a size'}
  actions: [map-images, map-nodes, map-storage-classes, map-zones, check-fields]
