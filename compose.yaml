# docker compose up -d kennel        on the CPU
# docker compose up -d kennel-cuda   on NVIDIA GPUs
x-kennel: &kennel
  ports: ["8008:8008"]
  volumes: ["kennel:/data"]
  environment: [HF_TOKEN, HF_ENDPOINT, KENNEL_PUBLIC_URL]
  restart: unless-stopped
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  stop_grace_period: 1m

services:
  kennel:
    <<: *kennel
    build: { context: ., target: cpu }

  kennel-cuda:
    <<: *kennel
    build: { context: ., target: cuda }
    profiles: [cuda]
    deploy:
      resources:
        reservations:
          devices: [{ driver: nvidia, count: all, capabilities: [gpu] }]

volumes:
  kennel:
