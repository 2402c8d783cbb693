# Prometheus rules for `rightsizer run --schedule`. With the Prometheus Operator, this is a PrometheusRule's `spec`.
groups:
  - name: rightsizer
    rules:
      - alert: RightsizerRunsFail
        expr: |
          increase(rightsizer_runs_total{result="failure"}[1d]) > 0
            unless ignoring (result) increase(rightsizer_runs_total{result="success"}[1d]) > 0
        # Longer than the usual six hours between runs, so that one failed run after a start is no alert.
        for: 7h
        labels: {severity: warning}
        annotations:
          summary: No run of rightsizer has succeeded for a day. Read its log.
      - alert: RightsizerRunOverdue
        expr: time() - (rightsizer_next_run_timestamp_seconds > 0) > 2 * 3600
        labels: {severity: warning}
        annotations:
          summary: A run of rightsizer was due two hours ago and has not ended.
      - alert: RightsizerCutRegressed
        expr: rightsizer_regressions > 0
        labels: {severity: warning}
        annotations:
          summary: A recent cut has done harm. Merge the urgent pull request that undoes it.
      - alert: RightsizerUrgentPullRequestWaits
        expr: rightsizer_urgent_pull_requests > 0
        for: 1d
        labels: {severity: warning}
        annotations:
          summary: An urgent pull request has been open for a day. Merge it or close it.
      - alert: RightsizerChangeNotDeployed
        expr: rightsizer_findings{code="not-deployed"} > 0
        labels: {severity: warning}
        annotations:
          summary: A size that was merged over a day ago does not run. Check its deployer.
