# Whatever had ended stays behind. Whatever was still running comes back.
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: paid}
spec: {entrypoint: pay}
status: {phase: Succeeded}
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: paying}
spec: {entrypoint: pay}
status: {phase: Running}
---
apiVersion: tekton.dev/v1
kind: PipelineRun
metadata: {name: release}
spec: {pipelineRef: {name: release}}
status: {completionTime: "2024-01-01T00:00:00Z"}
---
apiVersion: cert-manager.io/v1
kind: CertificateRequest
metadata: {name: site-2, annotations: {cert-manager.io/certificate-name: site}}
spec: {request: e30=, issuerRef: {name: ca}}
---
apiVersion: batch/v1
kind: Job
metadata: {name: load}
spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: registry.example/load:1}]}}}
status: {completionTime: "2024-01-01T00:00:00Z"}
