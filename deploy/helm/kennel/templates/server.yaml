{{- $parts := dict "root" . "own" .Values.server }}
{{- $env := dict "KENNEL_NO_DEFAULT_MODEL" "1" }}
{{- $models := .Values.models }}
{{- if .Values.vllm.model }}
{{- $models = append $models (printf "http://%[1]s-vllm-0.%[1]s-vllm:8000/v1" (include "kennel.name" .)) }}
{{- end }}
{{- with $models }}{{ $_ := set $env "KENNEL_MODEL" (join "," .) }}{{ end }}
{{- if not .Values.server.runsModels }}{{ $_ := set $env "KENNEL_NO_LOCAL_MODELS" "1" }}{{ end }}
{{- with .Values.ingress.host }}
{{- $_ := set $env "KENNEL_PUBLIC_URL" (printf "%s://%s" (empty $.Values.ingress.tlsSecret | ternary "http" "https") .) }}
{{- end }}
{{- with .Values.server.publicUrl }}{{ $_ := set $env "KENNEL_PUBLIC_URL" . }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "kennel.name" . }}
  labels: {{- include "kennel.labels" . | nindent 4 }}
spec:
  # The data directory has one writer, so the old pod goes before the new one starts.
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels:
      {{- include "kennel.selector" . | nindent 6 }}
      app.kubernetes.io/component: server
  template:
    metadata:
      labels:
        {{- include "kennel.labels" . | nindent 8 }}
        app.kubernetes.io/component: server
      {{- with .Values.secrets.hubToken }}
      annotations:
        checksum/hub-token: {{ sha256sum . | trunc 8 | quote }}
      {{- end }}
    spec:
      {{- include "kennel.pod" $parts | nindent 6 }}
      terminationGracePeriodSeconds: 60
      containers:
        - name: server
          {{- include "kennel.container" $parts | nindent 10 }}
          args: [serve]
          ports:
            - { name: http, containerPort: 8008 }
          env:
            {{- include "kennel.secretEnv" (list . "KENNEL_ADMIN_TOKEN" "admin-token") | nindent 12 }}
            {{- include "kennel.secretEnv" (list . "KENNEL_JOIN_TOKEN" "join-token") | nindent 12 }}
            {{- include "kennel.secretEnv" (list . "KENNEL_METRICS_TOKEN" "metrics-token") | nindent 12 }}
            {{- include "kennel.secretEnv" (list . "HF_TOKEN" "hub-token") | nindent 12 }}
            {{- include "kennel.secretEnv" (list . "KENNEL_OIDC_CLIENT_SECRET" "oidc-client-secret") | nindent 12 }}
            {{- include "kennel.env" (mergeOverwrite $env .Values.server.env) | indent 12 }}
          # Not /ready: that waits for a worker, which can only join through the Service.
          startupProbe:
            httpGet: { path: /health, port: http }
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /health, port: http }
            timeoutSeconds: 5
            failureThreshold: 9
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: {{ .Values.server.storage.existingClaim | default (include "kennel.name" .) | quote }}
        - { name: tmp, emptyDir: {} }
