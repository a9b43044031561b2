apiVersion: restow.io/v1
kind: Profile
metadata:
  title: external-dns
  sources:
  - {url: https://github.com/kubernetes-sigs/external-dns, version: "2bf1bf8af"}
  - {url: https://github.com/kubernetes-sigs/external-dns, version: "v0.20.0"}
publicAnnotations: external-dns.{alpha.,}kubernetes.io/*
resources:
  "*":
    clone:
      dnsAnnotations: external-dns.{alpha.,}kubernetes.io/{,internal-}hostname
  dnsendpoints.externaldns.k8s.io:
    skip: {reason: not-in-drill}
