# The options ask for the status of orders.
apiVersion: shop.example/v1
kind: Order
metadata: {name: first, namespace: shop}
status: {invoiceNumber: 4711}
---
# An annotation asks for it on one object.
apiVersion: shop.example/v1
kind: Database
metadata: {name: marked, namespace: shop, annotations: {velero.io/restore-status: "true"}}
status: {instanceID: db-7f3a91}
---
# This status is dropped. It alone knows the ID, which is a warning.
apiVersion: shop.example/v1
kind: Database
metadata: {name: plain, namespace: shop}
status: {instanceID: db-20c4e8}
---
# A controller can work this one out again, so it is dropped without a warning.
apiVersion: shop.example/v1
kind: Database
metadata: {name: observed, namespace: shop}
status: {observedGeneration: 3, conditions: [{type: Ready, status: "True"}]}
