# A Velero Restore, with restow's own fields beside Velero's.
apiVersion: velero.io/v1
kind: Restore
metadata:
  name: shop-to-stage
spec:
  includedNamespaces: [shop]
  namespaceMapping:
    shop: stage
  imageMapping:
    old.example:5000: new.example
