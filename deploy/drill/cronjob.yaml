apiVersion: batch/v1
kind: CronJob
metadata:
  name: restow-drill
  namespace: velero
  labels:
    app.kubernetes.io/name: restow-drill
spec:
  schedule: "30 4 * * *" # After the backup has ended.
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0 # A drill that fails is a result.
      activeDeadlineSeconds: 21600
      template:
        metadata:
          labels:
            app.kubernetes.io/name: restow-drill
        spec:
          restartPolicy: Never
          serviceAccountName: restow
          terminationGracePeriodSeconds: 180 # A drill that is stopped removes what it has made.
          nodeSelector:
            kubernetes.io/os: linux
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            runAsGroup: 65532
            seccompProfile:
              type: RuntimeDefault
          containers:
          - name: drill
            image: restow
            args:
            - drill
            - --store=bsl://$(NAMESPACE)/default
            - --from-schedule=nightly
            - --max-age=26h
            - --include-namespaces=$(APPLICATIONS)
            - --checks=/etc/restow/checks.yaml
            - --record=nightly
            - --velero-namespace=$(NAMESPACE)
            - --yes
            env:
            - name: NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: APPLICATIONS
              valueFrom:
                configMapKeyRef: {name: restow-drill-checks, key: namespaces}
            resources:
              requests: {cpu: 500m, memory: 512Mi}
            securityContext:
              allowPrivilegeEscalation: false
              readOnlyRootFilesystem: true
              capabilities:
                drop: [ALL]
            volumeMounts:
            - {name: checks, mountPath: /etc/restow}
            - {name: spool, mountPath: /tmp}
          volumes:
          - name: checks
            configMap:
              name: restow-drill-checks # It has your checks, under the key checks.yaml.
          - name: spool
            emptyDir: {}
