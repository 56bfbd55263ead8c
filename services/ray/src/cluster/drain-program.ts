/**
 * A worker's preStop hook, which runs in the user's Ray image. Its arguments are the seconds that the drain may take,
 * and then the user's own hook. Ray gives a draining node no new work, and stops it once it is idle.
 */
export const DRAIN_PROGRAM = `import os, sys, threading, time

deadline = time.time() + int(sys.argv[1])
heard = time.time()


def drain():
    global heard
    import ray
    from ray.core.generated import autoscaler_pb2, gcs_pb2

    gcs = ray._raylet.GcsClient(address=os.environ["RAY_ADDRESS"])

    def own_nodes():
        nodes = gcs.get_all_node_info(timeout=10).values()
        alive = [node for node in nodes if node.state == gcs_pb2.GcsNodeInfo.ALIVE]
        return [node for node in alive if node.instance_id == os.environ["RAY_CLOUD_INSTANCE_ID"]]

    reason = autoscaler_pb2.DRAIN_NODE_REASON_PREEMPTION
    for node in own_nodes():
        gcs.drain_node(node.node_id.hex(), reason, "its pod is being deleted", int(deadline * 1000))
    while own_nodes():
        heard = time.time()
        time.sleep(2)


# Ray's client may wait minutes for a head that has gone, and then there is no work to wait for.
draining = threading.Thread(target=drain, daemon=True)
draining.start()
while draining.is_alive() and time.time() < min(deadline, heard + 30):
    draining.join(0.2)
if len(sys.argv) > 2:
    os.execvp(sys.argv[2], sys.argv[2:])
os._exit(0)
`;
