{{- if not .Values.server.storage.existingClaim }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "kennel.name" . }}
  labels: {{- include "kennel.labels" . | nindent 4 }}
  annotations:
    # It holds the keys, the sources and the adapters, so uninstalling leaves it.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.server.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests:
      storage: {{ quote .Values.server.storage.size }}
{{- end }}
