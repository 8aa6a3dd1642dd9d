# The volume that holds the runs of rayjob.yaml. Put in your storage class, then, once:
#
#   kubectl apply -f cluster/templates/volume.yaml
#
# It has a file of its own so that deleting the job by its file deletes no results.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: scalebridge-runs
spec:
  accessModes: [ReadWriteMany]
  storageClassName: your-shared-storage
  resources:
    requests: {storage: 50Gi}
