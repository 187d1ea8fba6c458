apiVersion: v1
kind: Service
metadata:
  name: {{ include "kennel.name" . }}
  labels: {{- include "kennel.labels" . | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "kennel.selector" . | nindent 4 }}
    app.kubernetes.io/component: server
  ports:
    - { name: http, port: {{ .Values.service.port }}, targetPort: http }
