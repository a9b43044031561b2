---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: databases.shop.example
spec:
  group: shop.example
  names:
    kind: Database
    plural: databases
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          spec:
            properties:
              logo:
                properties:
                  image:
                    type: string
                type: object
              roles:
                additionalProperties:
                  items:
                    properties:
                      image:
                        type: string
                      imagePullPolicy:
                        type: string
                    type: object
                  type: array
                type: object
              storage:
                properties:
                  resources:
                    type: object
                  storageClassName:
                    type: string
                type: object
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: shop.example/v1
kind: Database
metadata:
  name: orders
  namespace: shop
spec:
  backup:
    tool: new.example/dump:2
  logo:
    image: old.example/logo.png
  roles:
    primary:
    - image: new.example/db:16
  storage:
    storageClassName: fast
