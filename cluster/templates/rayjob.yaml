# A study on Kubernetes, for KubeRay 1.6 or newer. Apply volume.yaml once, put in your image, then:
#
#   kubectl apply -f cluster/templates/rayjob.yaml
#
# The job is tried three times, and each try resumes from the volume. A job that has ended, failed or not, never runs
# again, whatever is applied to it. To resume, or to run another study, delete it first:
#
#   kubectl delete -f cluster/templates/rayjob.yaml && kubectl apply -f cluster/templates/rayjob.yaml
#
# KubeRay raises the limit on open files before it starts Ray, as long as the containers have no command of their own.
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
              image: &image your-registry/scalebridge:0.2.0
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
        # No cores for solves, or a study would start these pods as soon as the others are full. Training asks for none.
        rayStartParams: {num-cpus: "0"}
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
            # The one label that it has whether Helm or kustomize installed it.
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports:
        - {port: 8265}
