enabledActions: [openshift-ranges]
