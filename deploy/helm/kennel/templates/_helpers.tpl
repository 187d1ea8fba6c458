{{/* Short enough for a pool's name and a pod's suffix to follow it in a host name. */}}
{{- define "kennel.name" -}}
{{- $name := contains "kennel" .Release.Name | ternary .Release.Name (printf "%s-kennel" .Release.Name) -}}
{{- $name | replace "." "-" | trunc 32 | trimSuffix "-" -}}
{{- end }}

{{- define "kennel.secret" -}}
{{- .Values.secrets.existing | default (include "kennel.name" .) -}}
{{- end }}

{{- define "kennel.selector" -}}
app.kubernetes.io/name: kennel
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "kennel.labels" -}}
{{ include "kennel.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* What every pod has. Takes (dict "root" $ "own" SERVER_OR_POOL). */}}
{{- define "kennel.pod" -}}
automountServiceAccountToken: false
# A Service named kennel would otherwise set KENNEL_PORT to a URL.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  # "Always" would make Kennel's secrets readable by the group at every start.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: { type: RuntimeDefault }
imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
nodeSelector: {{ toJson .own.nodeSelector }}
affinity: {{ toJson .own.affinity }}
tolerations: {{ toJson .own.tolerations }}
{{- with .own.runtimeClassName }}
runtimeClassName: {{ quote . }}
{{- end }}
{{- end }}

{{/* What every container has. Takes the same. */}}
{{- define "kennel.container" -}}
{{- $image := .root.Values.image -}}
{{- $repository := required "set image.repository to where you pushed Kennel's images" $image.repository -}}
{{- $tag := $image.tag | default .root.Chart.AppVersion | toString -}}
{{- $resources := deepCopy .own.resources -}}
{{- if int .own.gpus -}}
{{- $tag = $image.cudaTag | default (printf "%s-cuda" $tag) -}}
{{- $resources = merge $resources (dict "limits" (dict "nvidia.com/gpu" (int .own.gpus))) -}}
{{- end -}}
image: {{ printf "%s:%v" $repository $tag | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
resources: {{ toJson $resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts:
  - { name: data, mountPath: /data }
  - { name: tmp, mountPath: /tmp }
{{- end }}

{{/* A map of variables as a list. Kubernetes would expand $(NAME) in a value. */}}
{{- define "kennel.env" -}}
{{- range $name, $value := . }}
- { name: {{ quote $name }}, value: {{ kindIs "string" $value | ternary $value (toJson $value) | replace "$" "$$" | quote }} }
{{- end }}
{{- end }}

{{/* Takes (list $ VARIABLE KEY). */}}
{{- define "kennel.secretEnv" -}}
- name: {{ index . 1 }}
  valueFrom:
    secretKeyRef:
      name: {{ include "kennel.secret" (first .) | quote }}
      key: {{ last . }}
      optional: {{ has (last .) (list "hub-token" "oidc-client-secret") }}
{{- end }}
