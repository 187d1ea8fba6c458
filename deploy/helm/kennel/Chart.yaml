apiVersion: v2
name: kennel
description: A self-hosted backend for coding assistants, as one server and pools of workers
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
