---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: shop.example/v1
kind: Database
metadata:
  annotations:
    velero.io/restore-status: "true"
  name: marked
  namespace: shop
status:
  instanceID: db-7f3a91
---
apiVersion: shop.example/v1
kind: Database
metadata:
  name: observed
  namespace: shop
---
apiVersion: shop.example/v1
kind: Database
metadata:
  name: plain
  namespace: shop
---
apiVersion: shop.example/v1
kind: Order
metadata:
  name: first
  namespace: shop
status:
  invoiceNumber: 4711
