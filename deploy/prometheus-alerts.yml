# Alert rules for Kennel, scraped under the job name "kennel". docs/monitoring.md has the scrape
# configuration. The thresholds suit a team on one host.
groups:
  - name: kennel-availability
    rules:
      - alert: KennelDown
        expr: up{job="kennel"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Kennel at {{ $labels.instance }} does not answer"
          description: "Run `kennel status` and `kennel logs web` on its host. A wrong metrics token looks the same."

      - alert: KennelUnhealthy
        expr: kennel_problems{level="error"} > 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "Requests fail because of a problem of the kind {{ $labels.kind }}"
          description: "`kennel status` and the admin UI's Overview name it, and give the remedy."

      # A client's mistake stays a warning for an hour, so one alone does not fire this.
      - alert: KennelNeedsAttention
        expr: kennel_problems{level="warning"} > 0
        for: 90m
        labels: { severity: warning }
        annotations:
          summary: "Kennel has a lasting problem of the kind {{ $labels.kind }}"
          description: "`kennel status` and the admin UI's Overview name it."

      - alert: KennelModelFailed
        expr: kennel_model_phase{phase="failed"} == 1
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: "The model {{ $labels.model }} has failed"
          description: "`kennel status` gives the cause and the remedy; then run `kennel model retry {{ $labels.model }}`."

      - alert: KennelModelStuck
        expr: kennel_model_seconds_since_progress > 600
        labels: { severity: warning }
        annotations:
          summary: "The model {{ $labels.model }} has made no progress for {{ $value | humanizeDuration }}"
          description: "`kennel status` says what it waits for: the hub, memory or a busy device."

      - alert: KennelJobFailed
        expr: kennel_job_failed == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The job {{ $labels.name }} has failed, or its file is in error"
          description: "See `kennel status` and `kennel logs {{ $labels.name }}`."

      # A model's restarts include loads on demand, so for models crashes and stalls are counted.
      - alert: KennelJobRestarting
        expr: increase(kennel_job_restarts_total{name!~"kennel-.*"}[15m]) > 3
        labels: { severity: warning }
        annotations:
          summary: "The job {{ $labels.name }} keeps restarting"
          description: "See `kennel logs {{ $labels.name }}`."

      - alert: KennelWorkerUnstable
        expr: increase(kennel_model_crashes_total[30m]) + increase(kennel_model_stalls_total[30m]) > 2
        labels: { severity: warning }
        annotations:
          summary: "The worker of {{ $labels.model }} keeps crashing or stalling"
          description: "`kennel status` has its last lines, and `kennel doctor` checks the driver."

      - alert: KennelRequestsFailing
        expr: >-
          sum without (kind, outcome) (rate(kennel_requests_total{outcome="failed"}[10m]))
          / sum without (kind, outcome) (rate(kennel_requests_total{outcome=~"answered|failed"}[10m])) > 0.05
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the requests to {{ $labels.model }} fail"
          description: "See the recent events in the admin UI, and `kennel logs web`."

      - alert: KennelHostLost
        expr: kennel_hosts_lost > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} worker hosts are out of contact"
          description: "`kennel host list` names them. Look at their network and at `kennel logs` there."

  - name: kennel-memory
    rules:
      - alert: KennelOutOfMemory
        expr: increase(kennel_model_out_of_memory_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The model {{ $labels.model }} ran out of memory"
          description: "Kennel steps down by itself. `kennel status` shows what that costs, and what else holds the memory."

      - alert: KennelModelDegraded
        expr: kennel_model_degraded == 1
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The model {{ $labels.model }} runs with less than was asked for"
          description: "Free some memory, raise --memory, or ask for less. `kennel model fit {{ $labels.model }}` shows the plan."

      - alert: KennelModelsEvictEachOther
        expr: increase(kennel_model_loads_total[30m]) > 10 and increase(kennel_model_evictions_total[30m]) > 10
        labels: { severity: warning }
        annotations:
          summary: "The model {{ $labels.model }} is evicted and loaded again and again"
          description: "The models do not fit together. Lower a context, pin the one that matters, or add memory."

      - alert: KennelDeviceOvercommitted
        expr: kennel_device_planned_bytes + kennel_device_other_bytes > kennel_device_total_bytes
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Other programs use memory of {{ $labels.device }} that Kennel's models need"
          description: "Move them, or keep Kennel to less with --memory."

  - name: kennel-latency
    rules:
      - alert: KennelCompletionsSlow
        expr: histogram_quantile(0.95, rate(kennel_time_to_first_token_seconds_bucket{kind="completion"}[10m])) > 2
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "One completion in twenty from {{ $labels.model }} starts after {{ $value | humanizeDuration }}"
          description: "Choose a smaller model or a GPU. `kennel bench` says how many typists this host can serve."

      - alert: KennelSuggestionsLate
        expr: rate(kennel_suggestions_skipped_total{reason="late"}[10m]) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.model }} is too busy to answer everyone who types"
          description: "Choose a smaller model, or add a worker host."

      - alert: KennelQueueSlow
        expr: histogram_quantile(0.95, rate(kennel_queue_wait_seconds_bucket[10m])) > 5
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Requests to {{ $labels.model }} wait {{ $value | humanizeDuration }} for their turn"
          description: "The model is too busy, or is degraded to fewer requests at once."
