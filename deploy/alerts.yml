# Prometheus alert rules for one hub. Name this file under `rule_files`, and scrape /metrics
# in a job named reviewhub. Every web process reports the whole hub, hence the `max` and `min`.
groups:
  - name: reviewhub
    rules:
      - alert: ReviewHubDown
        expr: absent(up{job="reviewhub"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No web process answers with its metrics.
          description: Check the web processes, the database and the scraper's token.

      - alert: ReviewHubNoRunner
        expr: max(reviewhub_stuck{reason="no_runner"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: No runner is running.
          description: No thread will move, and no notification will be sent. Start a runner.

      - alert: ReviewHubThreadsNotTaken
        expr: max(reviewhub_stuck{reason="threads_not_taken"}) == 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Threads have waited over a minute, although workers are free.
          description: The runners are behind, stopping or stuck. Look at their logs.

      - alert: ReviewHubWorkersBusy
        expr: max(reviewhub_stuck{reason="workers_busy"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Every worker is busy, and threads have waited over a minute.
          description: Cancel any running threads that hang, or add workers.

      - alert: ReviewHubHungBodiesAtLimit
        expr: max(reviewhub_stuck{reason="hung_bodies"}) == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A runner has so many hung bodies that it has stopped taking some threads.
          description: Admin > Runners says which. Restart that runner to end them.

      - alert: ReviewHubHungBodies
        expr: max(reviewhub_hung_bodies) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Tools, nodes or hooks have run on after a cancel or a time-out for an hour.
          description: Admin > Runners lists them. Each holds memory until its runner restarts.

      - alert: ReviewHubAgentFileDoesNotLoad
        expr: max(reviewhub_stuck{reason="agent_files"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: An agent file does not load.
          description: Admin > Runners names the file and the mistake.

      - alert: ReviewHubNotificationsBackingUp
        expr: max(reviewhub_stuck{reason="notifications"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A notification has been due for over five minutes.
          description: Look under Admin > Deliveries for a slow endpoint or mail server.

      - alert: ReviewHubAuditTrailBroken
        expr: min(reviewhub_audit_intact) == 0
        labels: {severity: critical}
        annotations:
          summary: The audit trail is broken.
          description: The database was changed directly, or is damaged. Keep your backups.

      - alert: ReviewHubAuditStreamFailing
        expr: max by (stream) (reviewhub_audit_stream_failures) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The audit stream {{ $labels.stream }} cannot send its events.
          description: They are kept, and will be sent once its receiver answers.
