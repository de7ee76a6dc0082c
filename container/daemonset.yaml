# flameagent on every node. docs/containers.md says what each right is for.
apiVersion: v1
kind: Namespace
metadata:
  name: flameagent
  labels:
    # The stricter levels forbid hostPID and hostPath.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: flameagent
  namespace: flameagent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: flameagent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: flameagent
    spec:
      hostPID: true
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
        kubernetes.io/arch: amd64 # that of the image
      tolerations:
        - operator: Exists
      containers:
        - name: flameagent
          # Change this to where you have pushed the image.
          image: localhost/flameagent:0.1.0
          args:
            - daemon
            # - --push=http://pyroscope.monitoring:4040
            # - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {cpu: "1", memory: 512Mi}
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [SYS_ADMIN, SYS_PTRACE, DAC_READ_SEARCH, SYSLOG]
            seccompProfile: {type: RuntimeDefault}
            # The runtimes' default profiles keep a container from reading other processes.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: store, mountPath: /var/lib/flameagent}
            - {name: cache, mountPath: /var/cache/flameagent}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: pod-logs, mountPath: /var/log/pods, readOnly: true}
            - {name: container-logs, mountPath: /var/log/containers, readOnly: true}
      volumes:
        - {name: store, hostPath: {path: /var/lib/flameagent, type: DirectoryOrCreate}}
        - {name: cache, emptyDir: {}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
