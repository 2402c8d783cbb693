rule_files: [../../../deploy/alerts.yaml]
evaluation_interval: 5m
tests:
  - name: a healthy scheduler, with one failed run, raises nothing
    interval: 5m
    input_series:
      - {series: 'rightsizer_runs_total{result="failure"}', values: 0x72 1x400}
      - {series: 'rightsizer_runs_total{result="success"}', values: 0x144 1x72 2x72 3x72 4x112}
      - {series: rightsizer_next_run_timestamp_seconds, values: 3600+300x472}
      - {series: rightsizer_regressions, values: 0x472}
      - {series: rightsizer_urgent_pull_requests, values: 1x100 0x372}
      - {series: 'rightsizer_findings{code="not-deployed"}', values: 0x472}
    promql_expr_test:
      - {expr: 'count_over_time(ALERTS{alertstate="firing"}[2d])', eval_time: 36h, exp_samples: []}
  - name: each rule fires
    interval: 5m
    input_series:
      - {series: 'rightsizer_runs_total{result="failure"}', values: 0+1x472}
      - {series: 'rightsizer_runs_total{result="success"}', values: 0x472}
      - {series: rightsizer_next_run_timestamp_seconds, values: 3600x472}
      - {series: rightsizer_regressions, values: 1x472}
      - {series: rightsizer_urgent_pull_requests, values: 1x472}
      - {series: 'rightsizer_findings{code="not-deployed"}', values: 1x472}
    promql_expr_test:
      - {expr: 'count(ALERTS{alertstate="firing"})', eval_time: 36h, exp_samples: [{labels: "{}", value: 5}]}
