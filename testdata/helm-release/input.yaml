# The record is base64 of the JSON below. It comes out gzipped, as Helm writes it, with `stage` in both places.
# {"name": "till", "namespace": "shop", "manifest": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: till, namespace: shop}\n"}
apiVersion: v1
kind: ConfigMap
metadata: {name: sh.helm.release.v1.till.v1, namespace: shop, labels: {owner: helm}}
data: {release: eyJuYW1lIjogInRpbGwiLCAibmFtZXNwYWNlIjogInNob3AiLCAibWFuaWZlc3QiOiAiYXBpVmVyc2lvbjogdjFcbmtpbmQ6IENvbmZpZ01hcFxubWV0YWRhdGE6IHtuYW1lOiB0aWxsLCBuYW1lc3BhY2U6IHNob3B9XG4ifQ==}
