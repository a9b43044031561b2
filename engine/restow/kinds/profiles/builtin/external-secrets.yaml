apiVersion: restow.io/v1
kind: Profile
metadata:
  title: External Secrets Operator
  sources: {url: https://github.com/external-secrets/external-secrets, version: v2.9.0}
  runWith: 2.9.0
resources:
  "{clusterexternalsecrets,secretstores,clustersecretstores}.external-secrets.io":
    status: rebuilt
  externalsecrets.external-secrets.io:
    references: {secrets: spec/target/name}
    # Only these say that a value was made once already. Without them, a generator replaces it.
    keepStatus: [syncedResourceVersion, refreshTime, binding, conditions]
    # The operator has no switch, but under these policies it leaves the Secret alone.
    pauseReconcile: {spec: {target: {creationPolicy: None, deletionPolicy: Retain}}}
    patch:
      when: {path: spec/refreshPolicy, in: OnChange}
      unless: {path: "spec/{data/*/remoteRef,dataFrom/*/{extract,find}}"}
      patch: {spec: {refreshPolicy: CreatedOnce}}
      message: under OnChange, the restore would count as a change, and a generator would replace the Secret
    ready: {condition: Ready}
  pushsecrets.external-secrets.io:
    skip: {reason: not-in-drill}
    clone:
      refuse: {message: it would overwrite the original's secret at the provider with the backup's value}
