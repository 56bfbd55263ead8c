# Open MPI 4 or 5. A job's command, which should be mpirun, runs in the launcher once every worker accepts SSH.
# For another image, copy this runtime and change both images: a job's trainer.image reaches only the launcher.
# The image needs Open MPI, sshd, ssh and a user with UID 1000. It needs no SSH configuration.
apiVersion: trainer.kubeflow.org/v1alpha1
kind: ClusterTrainingRuntime
metadata:
  name: mpi-distributed
  labels:
    trainer.kubeflow.org/framework: mpi
spec:
  mlPolicy:
    numNodes: 1
    mpi:
      runLauncherAsNode: true
      sshAuthMountPath: /etc/mpi-ssh
  template:
    spec:
      successPolicy:
        operator: All
        targetReplicatedJobs: [launcher]
      replicatedJobs:
        - name: node
          template:
            spec:
              template:
                spec:
                  securityContext: { runAsUser: 1000, fsGroup: 1000 }
                  containers:
                    - name: node
                      image: mpioperator/openmpi:v0.7.0
                      command:
                        - sh
                        - -c
                        - >-
                          exec "`command -v sshd || echo /usr/sbin/sshd`" -D -e -f /dev/null -p 2222
                          -h /etc/mpi-ssh/id_rsa -o AuthorizedKeysFile=/etc/mpi-ssh/authorized_keys
                          -o PasswordAuthentication=no -o KbdInteractiveAuthentication=no
                          -o StrictModes=no -o PidFile=none -o "SetEnv=PATH=$PATH"
                      readinessProbe:
                        tcpSocket: { port: 2222 }
                        periodSeconds: 2
                      terminationMessagePolicy: FallbackToLogsOnError
        - name: launcher
          dependsOn:
            - { name: node, status: Ready }
          template:
            metadata:
              labels:
                trainer.kubeflow.org/trainjob-ancestor-step: trainer
            spec:
              template:
                spec:
                  securityContext: { runAsUser: 1000, fsGroup: 1000 }
                  containers:
                    - name: node
                      image: mpioperator/openmpi:v0.7.0
                      env:
                        - name: OMPI_MCA_plm_rsh_agent
                          value: >-
                            ssh -F /dev/null -p 2222 -i /etc/mpi-ssh/id_rsa -o LogLevel=ERROR
                            -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null
                        - name: PRTE_MCA_plm_ssh_agent
                          value: $(OMPI_MCA_plm_rsh_agent)
                      terminationMessagePolicy: FallbackToLogsOnError
