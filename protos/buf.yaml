version: v2
lint:
  use:
    - STANDARD
  ignore:
    - velero # Its names are fixed by the plugins that speak it.
breaking:
  use:
    - FILE
