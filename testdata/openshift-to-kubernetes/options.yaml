enabledActions: [openshift-to-kubernetes]
