image:
  # Where you pushed the images that the Dockerfile builds. Required.
  repository: ""
  # The CPU image's tag; the chart's appVersion if empty.
  tag: ""
  # The CUDA image's tag, for pods that ask for GPUs; TAG-cuda if empty.
  cudaTag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Catalogue names or hub repositories. With none, add them in the admin UI.
models:
  - qwen2.5-coder:1.5b

secrets:
  # A Secret of your own, with the keys admin-token, join-token and metrics-token, and optionally
  # hub-token and oidc-client-secret. If empty, the chart makes one with random tokens, and keeps them across upgrades.
  existing: ""
  # For gated models on the hub. It goes into the chart's own Secret.
  hubToken: ""

server:
  # Whether the server runs models itself, beside the workers.
  runsModels: false
  # Fine-tuning runs on the server, and uses these.
  gpus: 0
  # The address that people use; the Ingress's if empty.
  publicUrl: ""
  # More variables, such as KENNEL_TRUSTED_PROXY.
  env: {}
  storage:
    size: 100Gi
    className: ""
    existingClaim: ""
  resources:
    requests: { cpu: 500m, memory: 1Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}

# One Deployment for each pool, whose hosts are named RELEASE-kennel-POOL-*. A pool's keys replace
# those of workerDefaults. To drop this pool, set it to null.
workers:
  gpu:
    gpus: 1

workerDefaults:
  replicas: 1
  gpus: 0
  runtimeClassName: ""
  # Room for the models that a pod fetches from the server.
  storageLimit: 50Gi
  env: {}
  resources:
    requests: { cpu: "2", memory: 8Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}

# One model that is too large for a node, on vLLM across several. The server takes it as an endpoint.
vllm:
  # Its repository on the hub. With none, nothing is made.
  model: ""
  nodes: 2
  gpusPerNode: 8
  image: vllm/vllm-openai:v0.32.0
  # More flags of `vllm serve`, such as [--enable-auto-tool-choice, --tool-call-parser=qwen3_coder].
  args: []
  runtimeClassName: ""
  # Each pod downloads the weights.
  storageLimit: 1Ti
  env: {}
  resources:
    requests: { cpu: "8", memory: 64Gi }
  nodeSelector: {}
  tolerations: []
  affinity: {}

service:
  type: ClusterIP
  port: 8008

ingress:
  # No Ingress is made without a host.
  host: ""
  className: ""
  tlsSecret: ""
  annotations: {}
