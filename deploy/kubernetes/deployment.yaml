apiVersion: apps/v1
kind: Deployment
metadata:
  name: bridle
spec:
  # The autoscaler sets the number of replicas.
  selector:
    matchLabels: {app.kubernetes.io/name: bridle}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 25%}
  template:
    metadata:
      labels: {app.kubernetes.io/name: bridle}
    spec:
      serviceAccountName: bridle
      enableServiceLinks: false
      # The pause container is then process 1, and reaps what a shell command leaves behind.
      shareProcessNamespace: true
      # The preStop pause, BRIDLE_DRAIN_TIMEOUT, and time to store the turns that were cut short.
      terminationGracePeriodSeconds: 120
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: bridle}
      containers:
        - name: bridle
          image: bridle
          # Not the image's port 80, which some container runtimes open only to a process with a capability.
          args:
            - serve
            - --file=/agents
            - --host=0.0.0.0
            - --port=8080
            - --tokens=/run/secrets/tokens/tokens.yaml
            - --secrets-dir=/run/secrets/keys
          ports:
            - {name: http, containerPort: 8080}
          envFrom:
            - configMapRef: {name: bridle-settings}
            # Secret variables, such as the bucket's keys.
            - secretRef: {name: bridle, optional: true}
          env:
            - {name: BRIDLE_LOG_FORMAT, value: json}
            - {name: BRIDLE_DRAIN_TIMEOUT, value: 100s}
          # Skills are fetched before the first probe is answered, which may take five minutes.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 1
            failureThreshold: 330
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Bridle refuses new messages from SIGTERM on, so let the Service stop sending them first.
            preStop:
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: agents, mountPath: /agents, readOnly: true}
            - {name: tokens, mountPath: /run/secrets/tokens, readOnly: true}
            # Each Secret that the manifests name, at keys/NAME or keys/NAMESPACE/NAME.
            - {name: openai, mountPath: /run/secrets/keys/openai, readOnly: true}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: agents
          configMap: {name: bridle-agents}
        - name: tokens
          secret: {secretName: bridle-tokens}
        - name: openai
          secret: {secretName: openai}
        # Working copies of workspaces, and fetched skills. Sessions and their files are in the bucket.
        - name: data
          emptyDir: {sizeLimit: 2Gi}
        - name: tmp
          emptyDir: {sizeLimit: 512Mi}
