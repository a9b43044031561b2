# The schema shows a container and a claim. `logo.image` is neither, and `backup.tool` has a row in the options.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.shop.example}
spec:
  group: shop.example
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            x-kubernetes-preserve-unknown-fields: true
            properties:
              logo: {type: object, properties: {image: {type: string}}}
              storage: {type: object, properties: {storageClassName: {type: string}, resources: {type: object}}}
              roles:
                type: object
                additionalProperties:
                  type: array
                  items: {type: object, properties: {image: {type: string}, imagePullPolicy: {type: string}}}
---
apiVersion: shop.example/v1
kind: Database
metadata: {name: orders, namespace: shop}
spec:
  logo: {image: old.example/logo.png}
  storage: {storageClassName: gp2}
  roles: {primary: [{image: old.example/db:16}]}
  backup: {tool: old.example/dump:2}
