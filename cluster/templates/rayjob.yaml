# A study on Kubernetes, for KubeRay 1.6 or newer. Put in your image and storage class, then:
#
#   kubectl apply -f cluster/templates/rayjob.yaml
#
# Applying it again after a failure resumes, because the run's folder is on the volume.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scalebridge-runs
spec:
  accessModes: [ReadWriteMany]
  storageClassName: your-shared-storage
  resources:
    requests: {storage: 50Gi}
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: scalebridge
spec:
  entrypoint: scalebridge upscale concrete --out /runs/concrete
  # Submitted from inside the head's pod, which the network policy below lets in.
  submissionMode: SidecarMode
  shutdownAfterJobFinishes: true
  backoffLimit: 2
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {app: scalebridge}
        spec:
          securityContext: &security {runAsNonRoot: true, fsGroup: 1000}
          volumes: &volumes
            - name: runs
              persistentVolumeClaim: {claimName: scalebridge-runs}
          containers:
            - name: ray-head
              image: &image your-registry/scalebridge:0.1.0
              volumeMounts: &mounts
                - {name: runs, mountPath: /runs}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 1
        maxReplicas: 20
        rayStartParams: {}
        template:
          metadata:
            labels: {app: scalebridge}
          spec:
            securityContext: *security
            volumes: *volumes
            containers:
              - name: ray-worker
                image: *image
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "8", memory: 8Gi}
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          metadata:
            labels: {app: scalebridge}
          spec:
            securityContext: *security
            volumes: *volumes
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: ray-worker
                image: *image
                volumeMounts: *mounts
                resources:
                  limits: {cpu: "4", memory: 16Gi, nvidia.com/gpu: "1"}
---
# The operator follows the job through the head's dashboard. Nothing else may reach these pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: scalebridge
spec:
  podSelector:
    matchLabels: {app: scalebridge}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app: scalebridge}
    - from:
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/name: kuberay-operator}
      ports:
        - {port: 8265}
