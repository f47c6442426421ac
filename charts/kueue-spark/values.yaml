image:
  # No image is published: build the Dockerfile and push it to your own registry.
  repository: kueue-spark
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# Whose jobs are queued: any of the operators apache and kubeflow, and spark-submit. An operator that is not installed is waited for.
sources: [apache]

sparkSubmit:
  # Where drivers of plain spark-submit are queued, or ["*"] for everywhere. kueue-spark may get any ConfigMap there by its name.
  namespaces: []

replicaCount: 2
# Enough for 5,000 jobs with 18,000 pods, and 8 starts a second. See docs/performance.md.
resources:
  requests:
    cpu: 100m
    memory: 256Mi
  limits:
    memory: 1Gi
priorityClassName: ""
nodeSelector: {}
tolerations: []
# Replaces the default, which spreads the replicas over nodes.
affinity: {}
podAnnotations: {}
# 0 logs changes of state, and 2 each decision.
logLevel: 0

# Where Kueue's settings are read from, and its own service account, which is given read access to the Spark kinds.
kueue:
  namespace: kueue-system
  serviceAccount: kueue-controller-manager

webhook:
  # While the webhook is down, a resource is refused if it has a queue label, or its namespace a default
  # LocalQueue. Set this to refuse all others too, so that none slips past a policy that labels it.
  # Set it too if Kueue has manageJobsWithoutQueueName on.
  failClosedForUnlabelled: false

# Lets only the controller lift the quota gate or write the payer label, and keeps tenants from changing stored records.
admissionPolicy:
  enabled: true

# Without cert-manager, the controller issues and renews the webhook's certificate itself.
certManager:
  enabled: false
  # Defaults to a self-signed Issuer.
  issuerRef: {}

metrics:
  enabled: true
  # HTTPS, with Kubernetes authentication. Bind the metrics-reader ClusterRole to the scraper.
  secure: true
  port: 8443
  serviceMonitor:
    enabled: false
    labels: {}

# A ConfigMap with the Grafana dashboard, labelled for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# A PrometheusRule with the alerts.
alerts:
  enabled: false
  labels: {}
  # docs/metrics.md says what each alert means.
  thresholds:
    downFor: 3m
    unpaidPodsFor: 10m
    stopStuckFor: 5m
    stalledMinutes: 15
    waitMinutes: 120
    excessRequestsFor: 1h
    failuresOverCompletions: 1
    evictionsPerHour: 10

# The pre-delete hook, which runs `kueue-spark release`.
release:
  enabled: true
  # First let running jobs end. Give helm uninstall a --timeout that allows for that.
  wait: false
  # Uninstall even while jobs run, although no further executor or worker of theirs will start.
  strandRunning: false
  # Start the waiting jobs, instead of leaving them suspended.
  startWaiting: false
  # Keep the hook in the output of helm template, and let it act whenever it runs. This is for a tool that
  # runs pre-delete hooks itself. Never give that output to kubectl apply: it would remove kueue-spark.
  unguarded: false

# A Secret to mount at /var/run/kueue-spark/prometheus, for the token and CA files of config.volumes.prometheus.
prometheusSecret: ""

# Kinds that Kueue queues and that may be the controller of a Spark resource.
parents:
  - {group: workload.codeflare.dev, version: v1beta2, kind: AppWrapper, resource: appwrappers}

# Merged into the controller's configuration file: see docs/configuration.md. Kueue's own settings are read from Kueue.
config:
  waitMessages:
    enable: true
  usage:
    enable: true
  progress:
    enable: true
  volumes:
    enable: false
