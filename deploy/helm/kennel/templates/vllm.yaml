{{- with .Values.vllm }}
{{- if .model }}
{{- $name := printf "%s-vllm" (include "kennel.name" $) }}
{{- $selector := printf "%s\napp.kubernetes.io/component: vllm" (include "kennel.selector" $) }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "kennel.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  # The pods must find the first one before any is ready.
  publishNotReadyAddresses: true
  selector: {{- $selector | nindent 4 }}
  ports:
    - { name: http, port: 8000 }
---
# vLLM's processes trust whoever reaches their ports, so only this release's pods may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "kennel.labels" $ | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $selector | nindent 6 }}
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "kennel.selector" $ | nindent 14 }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  labels: {{- include "kennel.labels" $ | nindent 4 }}
spec:
  serviceName: {{ $name }}
  replicas: {{ int .nodes }}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- $selector | nindent 6 }}
  template:
    metadata:
      labels:
        {{- include "kennel.labels" $ | nindent 8 }}
        app.kubernetes.io/component: vllm
    spec:
      {{- include "kennel.pod" (dict "root" $ "own" .) | nindent 6 }}
      containers:
        - name: vllm
          image: {{ quote .image }}
          # A pod's rank is the end of its name, and only the first serves the API.
          command:
            - sh
            - -c
            - 'rank=${HOSTNAME##*-}; [ "$rank" = 0 ] || set -- "$@" --headless; exec vllm serve "$@" --node-rank "$rank"'
            - sh
          args:
            - {{ quote .model }}
            - --nnodes={{ int .nodes }}
            - --master-addr={{ $name }}-0.{{ $name }}
            - --tensor-parallel-size={{ int .gpusPerNode }}
            - --pipeline-parallel-size={{ int .nodes }}
            - --scheduling-policy=priority
            - --enable-prompt-tokens-details
            {{- range .args }}
            - {{ replace "$" "$$" . | quote }}
            {{- end }}
          env:
            {{- include "kennel.secretEnv" (list $ "HF_TOKEN" "hub-token") | nindent 12 }}
            {{- $env := dict "HOME" "/data" "USER" "kennel" "VLLM_NO_USAGE_STATS" "1" }}
            {{- include "kennel.env" (mergeOverwrite $env .env) | indent 12 }}
          resources: {{ toJson (merge (deepCopy .resources) (dict "limits" (dict "nvidia.com/gpu" (int .gpusPerNode)))) }}
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: shm, mountPath: /dev/shm }
      volumes:
        - { name: data, emptyDir: { sizeLimit: {{ quote .storageLimit }} } }
        - { name: shm, emptyDir: { medium: Memory } }
{{- end }}
{{- end }}
