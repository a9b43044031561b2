# For the Prometheus Operator. Without that, the `spec` is a rule file for Prometheus itself.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: restow-drill
  namespace: velero
spec:
  groups:
  - name: restow-drill
    rules:
    - alert: RestowDrillFailed
      expr: restow_drill_last_run_passed == 0
      labels:
        severity: warning
      annotations:
        summary: The drill {{ $labels.drill }} has failed. The log of its Job says why.
    - alert: RestowDrillOverdue
      expr: time() - restow_drill_last_success_timestamp_seconds > 30 * 3600
      labels:
        severity: warning
      annotations:
        summary: The drill {{ $labels.drill }} has not passed for 30 hours, so no recent backup is proven.
    - alert: RestowDrillAbsent
      expr: absent(restow_drill_last_success_timestamp_seconds)
      for: 30h
      labels:
        severity: warning
      annotations:
        summary: No drill has ever passed, or the metrics of restow's service are not scraped.
