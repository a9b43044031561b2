# The rule pins this Pod to a node, and the tarball notes that a rule set the field.
# When the tarball is restored, clean-up takes the node off as it always does, and keep-ruled puts it back.
apiVersion: v1
kind: Pod
metadata: {name: web, namespace: shop}
spec: {nodeName: old-node, containers: [{name: web, image: web}]}
