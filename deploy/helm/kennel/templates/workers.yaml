{{- range $name, $given := .Values.workers }}
{{- if kindIs "map" $given }}
{{- $pool := deepCopy $.Values.workerDefaults }}
{{- range $key, $value := $given }}{{ $_ := set $pool $key $value }}{{ end }}
{{- $parts := dict "root" $ "own" $pool }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kennel.name" $ }}-{{ $name }}
  labels: {{- include "kennel.labels" $ | nindent 4 }}
spec:
  replicas: {{ int $pool.replicas }}
  {{- if int $pool.gpus }}
  # A new pod may need the old one's GPU.
  strategy:
    rollingUpdate: { maxSurge: 0, maxUnavailable: 1 }
  {{- end }}
  selector:
    matchLabels:
      {{- include "kennel.selector" $ | nindent 6 }}
      app.kubernetes.io/component: worker-{{ $name }}
  template:
    metadata:
      labels:
        {{- include "kennel.labels" $ | nindent 8 }}
        app.kubernetes.io/component: worker-{{ $name }}
    spec:
      {{- include "kennel.pod" $parts | nindent 6 }}
      containers:
        - name: worker
          {{- include "kennel.container" $parts | nindent 10 }}
          args: [worker, --join, "http://{{ include "kennel.name" $ }}:{{ $.Values.service.port }}"]
          env:
            {{- include "kennel.secretEnv" (list $ "KENNEL_JOIN_TOKEN" "join-token") | nindent 12 }}
            {{- include "kennel.env" $pool.env | indent 12 }}
          readinessProbe:
            exec: { command: [kennel, worker, --ready] }
            timeoutSeconds: 5
          livenessProbe:
            exec: { command: [kennel, worker, --health] }
            timeoutSeconds: 5
            failureThreshold: 9
      volumes:
        - { name: data, emptyDir: { sizeLimit: {{ quote $pool.storageLimit }} } }
        - { name: tmp, emptyDir: {} }
{{- end }}
{{- end }}
