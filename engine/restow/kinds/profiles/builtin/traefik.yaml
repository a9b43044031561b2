apiVersion: restow.io/v1
kind: Profile
metadata:
  title: Traefik
  sources:
  - {url: https://github.com/traefik/traefik-helm-chart, version: "a8a66d009"}
  - {url: https://github.com/traefik/traefik-helm-chart, version: "v27.0.2"}
resources:
  ingressroute{s,tcps}.traefik.{io,containo.us}:
    fields:
      host:
        path: spec/routes/*/match
        pattern: (?:Host(?:SNI)?\(|`,\s*)`([^`/]+)(?=`)
      tlsHost: spec/tls/domains/*/{main,sans/*}
  ingressrouteudps.traefik.{io,containo.us}:
    skip: {reason: not-in-drill, message: no traffic may come into a drill}
