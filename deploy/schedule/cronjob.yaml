# A schedule: each run posts one message to an agent's hook. See docs/alerts.md.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: morning-report
  namespace: bridle
spec:
  schedule: 0 7 * * 1-5
  timeZone: Etc/UTC
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # Within five minutes, a message that is sent again starts no second turn.
      activeDeadlineSeconds: 280
      template:
        spec:
          restartPolicy: OnFailure
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: post
              image: curlimages/curl:8.11.1
              args:
                - --silent
                - --show-error
                - --fail-with-body
                - --max-time
                - "30"
                - --retry
                - "5"
                - --header
                - "Authorization: Bearer $(TOKEN)"
                - --data-raw
                # The job's name gives each run a session of its own.
                - Report what is unhealthy in the cluster. (Run $(JOB))
                - http://bridle/hooks/kagent/assistant
              env:
                - name: JOB
                  valueFrom:
                    fieldRef: {fieldPath: "metadata.labels['batch.kubernetes.io/job-name']"}
                - name: TOKEN
                  valueFrom:
                    secretKeyRef: {name: bridle-schedule, key: token}
              resources:
                requests: {cpu: 10m, memory: 16Mi}
                limits: {memory: 64Mi}
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities:
                  drop: [ALL]
