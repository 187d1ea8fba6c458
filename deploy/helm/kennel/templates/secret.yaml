{{- if not .Values.secrets.existing }}
{{- $kept := (lookup "v1" "Secret" .Release.Namespace (include "kennel.name" .)).data | default dict }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "kennel.name" . }}
  labels: {{- include "kennel.labels" . | nindent 4 }}
data:
  {{- range list "admin-token" "join-token" "metrics-token" }}
  {{ . }}: {{ get $kept . | default (randAlphaNum 48 | b64enc) | quote }}
  {{- end }}
  {{- with .Values.secrets.hubToken }}
  hub-token: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
