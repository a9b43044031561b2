---
apiVersion: v1
kind: Namespace
metadata:
  name: stage
---
apiVersion: v1
data:
  release: H4sIAAAAAAACAzXMsQ6DMAxF0V+xPHfp6rVzV6YsT2CQBTFRY7FU/DskEuO9w/mzIysLh20bv3rVgrGtGlj0fhlus9a4F4oN+qu2u9DxTr6aT0Kf3WdbvijJswYmBCQ5UcOEmvxUp4W6nJzPC4suqNx/AAAA
kind: ConfigMap
metadata:
  labels:
    owner: helm
  name: sh.helm.release.v1.till.v1
  namespace: stage
