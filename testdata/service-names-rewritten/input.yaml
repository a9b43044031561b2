apiVersion: v1
kind: Service
metadata: {name: db, namespace: shop}
spec: {ports: [{port: 5432}]}
---
# A name without `.svc` counts only if the backup has that Service, and www.shop.example is no Service's.
apiVersion: v1
kind: ConfigMap
metadata: {name: web, namespace: shop, labels: {part: db.shop}}
data: {url: "postgres://db.shop:5432", cache: cache.shop.svc.cluster.local, site: www.shop.example, other: my.shop}
---
# The value is db.shop.svc.
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: shop}
data: {host: ZGIuc2hvcC5zdmM=}
