# Whatever had ended stays behind. Whatever was still running comes back.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: paid, namespace: shop}
spec: {entrypoint: pay}
status: {phase: Succeeded}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: paying, namespace: shop}
spec: {entrypoint: pay}
status: {phase: Running}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: release, namespace: shop}
spec: {pipelineRef: {name: release}}
status: {completionTime: "2024-01-01T00:00:00Z"}
---
# cert-manager would have the certificate issued again.
apiVersion: cert-manager.io/v1
kind: CertificateRequest
metadata: {name: site-2, namespace: shop, annotations: {cert-manager.io/certificate-name: site}}
spec: {request: e30=, issuerRef: {name: ca}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: load, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}}}
status: {completionTime: "2024-01-01T00:00:00Z"}
---
apiVersion: batch/v1
kind: Job
metadata: {name: broken, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}}}
status: {conditions: [{type: Failed, status: "True"}]}
---
apiVersion: batch/v1
kind: Job
metadata: {name: running, namespace: shop}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}}}
status: {active: 1}
---
apiVersion: v1
kind: Pod
metadata: {name: once, namespace: shop}
spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}
status: {phase: Succeeded}
---
# The Job makes its Pods again.
apiVersion: v1
kind: Pod
metadata:
  name: running-x7k2q
  namespace: shop
  ownerReferences: [{apiVersion: batch/v1, kind: Job, name: running, uid: old, controller: true}]
spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}
status: {phase: Running}
