# One pipeline as a writer and a standby. docs/kubernetes.md says what to change, and how to make the Secret.
apiVersion: v1
kind: ConfigMap
metadata:
  name: lakejoin
data:
  lakejoin.yaml: |
    name: shop
    source:
      postgres: ${DATABASE_URL}
    storage:
      url: s3://lake/silver
      region: us-east-1
    state: /var/lib/lakejoin/state
    memory: 1GB
    http: 0.0.0.0:9464
    tables:
      enriched_orders:
        query: |
          select o.order_id, c.name as customer_name, c.city as customer_city,
                 c.state as customer_state, o.order_value as price
          from orders o join customers c using (customer_id)
        key: [order_id]
        partition_by: [customer_state]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lakejoin
  # On EKS, a role can stand in for the AWS keys in the Secret:
  # annotations: { eks.amazonaws.com/role-arn: arn:aws:iam::123456789012:role/lakejoin }
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: lakejoin
  labels: { app.kubernetes.io/name: lakejoin }
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: lakejoin }
  ports:
    - { name: http, port: 9464, targetPort: http }
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: lakejoin
spec:
  serviceName: lakejoin
  # Whichever pod gets the lease is the writer.
  replicas: 2
  podManagementPolicy: Parallel
  # A wrong config ends the process within this time, and so halts a rollout while the other pod still works.
  minReadySeconds: 30
  selector:
    matchLabels: { app.kubernetes.io/name: lakejoin }
  template:
    metadata:
      labels: { app.kubernetes.io/name: lakejoin }
      annotations:
        prometheus.io/scrape: 'true'
        prometheus.io/port: '9464'
    spec:
      serviceAccountName: lakejoin
      enableServiceLinks: false
      # Time to finish a checkpoint and a round of compaction. A kill after that loses nothing.
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        # The image's user `node`.
        runAsUser: 1000
        runAsGroup: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: { type: RuntimeDefault }
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: { app.kubernetes.io/name: lakejoin }
      containers:
        - name: lakejoin
          image: registry.example.com/lakejoin:0.3.0
          args: [run]
          # Commands find the config here, also under `kubectl exec`.
          workingDir: /etc/lakejoin
          envFrom:
            - secretRef: { name: lakejoin }
          ports:
            - { name: http, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # Not /readyz: it fails throughout a load or a block, which would hold up rollouts, drains and scrapes.
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
          resources:
            requests: { cpu: '1', memory: 1280Mi }
            # Twice `memory` and a margin, since `verify` or `query` in the pod has a budget of its own.
            limits: { memory: 2560Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/lakejoin, readOnly: true }
            - { name: state, mountPath: /var/lib/lakejoin }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: lakejoin } }
        - { name: tmp, emptyDir: {} }
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: { storage: 20Gi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: lakejoin
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: lakejoin }
