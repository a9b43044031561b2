hooks:
  resources:
  - name: warm
    labelSelector: {matchLabels: {app: web}}
    postHooks:
    - init: {initContainers: [{name: warm-cache, image: tools}]}
