// Random clusters and pods for the comparison with kube-scheduler. A case's names and label keys are its own, so that
// many can be tried on one API server at a time.
import fc from "fast-check";

const maybe = <T>(arbitrary: fc.Arbitrary<T>, oneIn = 3) =>
  fc.oneof({ arbitrary: fc.constant(undefined), weight: oneIn - 1 }, { arbitrary, weight: 1 });
const some = <T>(arbitrary: fc.Arbitrary<T>, oneIn = 3) =>
  maybe(fc.array(arbitrary, { minLength: 1, maxLength: 2 }), oneIn);
const zone = fc.constantFrom("a", "b", "c");
const app = fc.constantFrom("x", "y");
const effect = fc.constantFrom("NoSchedule", "NoExecute", "PreferNoSchedule");
const REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution";

export function caseOf(id: string) {
  const keys = { zone: `zone-${id}`, host: `host-${id}` };
  const namespaces = [`${id}-one`, `${id}-two`];
  const topologyKey = fc.constantFrom(keys.zone, keys.zone, keys.host);

  const node = fc.record({
    zone: fc.oneof({ arbitrary: zone, weight: 9 }, { arbitrary: fc.constant(undefined), weight: 1 }),
    rank: fc.nat(4),
    cpu: fc.constantFrom(4, 8, 16),
    gpus: fc.constantFrom(2, 4, 8),
    cordoned: maybe(fc.constant(true), 12),
    taint: maybe(
      fc.record({ key: fc.constantFrom("team", "nvidia.com/gpu"), value: fc.constantFrom("", "a"), effect }),
      4,
    ),
  });

  const labelSelector = fc.oneof(
    { arbitrary: fc.record({ matchLabels: fc.record({ app }) }), weight: 6 },
    {
      arbitrary: fc
        .tuple(fc.constantFrom("In", "NotIn"), app)
        .map(([operator, value]) => ({ matchExpressions: [{ key: "app", operator, values: [value] }] })),
      weight: 2,
    },
    { arbitrary: fc.constant({}), weight: 1 },
  );
  const labelKeys = maybe(fc.constant(["run"]), 6);
  const podTerm = fc.record({
    topologyKey,
    labelSelector,
    matchLabelKeys: labelKeys,
    namespaces: maybe(fc.subarray(namespaces, { minLength: 1 }), 5),
    namespaceSelector: maybe(fc.constantFrom({}, { matchLabels: { tier: "two" } }), 5),
  });
  const policy = maybe(fc.constantFrom("Honor", "Ignore"), 2);
  const spread = fc.record({
    topologyKey,
    labelSelector,
    matchLabelKeys: labelKeys,
    maxSkew: fc.constantFrom(1, 1, 2),
    whenUnsatisfiable: fc.constant("DoNotSchedule"),
    minDomains: maybe(fc.constantFrom(2, 4), 6),
    nodeAffinityPolicy: policy,
    nodeTaintsPolicy: policy,
  });
  const requirement = fc.oneof(
    fc.record({
      key: fc.constant(keys.zone),
      operator: fc.constantFrom("In", "NotIn"),
      values: fc.uniqueArray(zone, { minLength: 1, maxLength: 2 }),
    }),
    fc.record({ key: fc.constant(keys.zone), operator: fc.constantFrom("Exists", "DoesNotExist") }),
    fc.record({ key: fc.constant("rank"), operator: fc.constantFrom("Gt", "Lt"), values: fc.constant(["2"]) }),
  );
  const nodeTerms = fc.array(fc.record({ matchExpressions: fc.array(requirement, { minLength: 1, maxLength: 2 }) }), {
    minLength: 1,
    maxLength: 2,
  });
  const toleration = fc.oneof(
    fc.record({
      key: fc.constantFrom("team", "node.kubernetes.io/unschedulable", undefined),
      operator: fc.constant("Exists"),
      effect: maybe(effect, 2),
    }),
    fc.record({ key: fc.constant("team"), value: fc.constantFrom("", "a"), effect: maybe(effect, 2) }),
  );
  const port = fc.record({
    containerPort: fc.constant(80),
    hostPort: fc.constantFrom(80, 80, 81),
    protocol: maybe(fc.constant("UDP"), 5),
    hostIP: maybe(fc.constantFrom("0.0.0.0", "10.0.0.1", "10.0.0.2"), 2),
  });

  const pod = fc
    .record({
      namespace: fc.constantFrom(namespaces[0]!, namespaces[0]!, namespaces[0]!, namespaces[1]!),
      labels: fc.record({ app, run: fc.constantFrom("1", "2") }),
      cpu: maybe(fc.constantFrom(1, 2, 3), 2),
      gpus: fc.constantFrom(0, 1, 1, 2),
      init: maybe(fc.record({ cpu: fc.constantFrom(1, 4), sidecar: fc.boolean(), port: maybe(port) }), 5),
      port: maybe(port, 4),
      tolerations: some(toleration),
      nodeTerms: maybe(nodeTerms, 4),
      near: some(podTerm, 5),
      apart: some(podTerm, 5),
      spread: maybe(fc.uniqueArray(spread, { minLength: 1, maxLength: 2, selector: (each) => each.topologyKey })),
      mounts: maybe(fc.constant(true), 6),
      sandboxed: maybe(fc.constant(true), 6),
    })
    .map(
      ({
        namespace,
        labels,
        cpu,
        gpus,
        init,
        port,
        tolerations,
        nodeTerms,
        near,
        apart,
        spread,
        mounts,
        sandboxed,
      }) => ({
        metadata: { namespace, labels },
        spec: {
          runtimeClassName: sandboxed && "heavy",
          initContainers: init && [
            {
              name: "init",
              image: "none",
              restartPolicy: init.sidecar ? "Always" : undefined,
              ports: init.port && [{ ...init.port, hostPort: 81 }],
              resources: { requests: { cpu: init.cpu } },
            },
          ],
          containers: [
            {
              name: "main",
              image: "none",
              ports: port && [{ ...port, hostPort: init?.port ? 80 : port.hostPort }],
              resources: { requests: { cpu }, limits: gpus ? { "nvidia.com/gpu": gpus } : {} },
            },
          ],
          tolerations,
          affinity: {
            nodeAffinity: nodeTerms && { [REQUIRED]: { nodeSelectorTerms: nodeTerms } },
            podAffinity: near && { [REQUIRED]: near },
            podAntiAffinity: apart && { [REQUIRED]: apart },
          },
          topologySpreadConstraints: spread,
          volumes:
            mounts && namespace === namespaces[0]
              ? [{ name: "data", persistentVolumeClaim: { claimName: "data" } }]
              : undefined,
        },
      }),
    );

  return fc.record({
    id: fc.constant(id),
    keys: fc.constant(keys),
    namespaces: fc.constant(namespaces),
    nodes: fc.array(node, { minLength: 3, maxLength: 5 }),
    running: fc.array(fc.record({ pod, node: fc.nat(4), terminating: maybe(fc.constant(true), 6) }), {
      maxLength: 5,
      size: "max",
    }),
    volume: nodeTerms,
    accessMode: fc.constantFrom("ReadWriteMany", "ReadWriteOncePod"),
    defaultCpu: maybe(fc.constantFrom("1", "3")),
    pod,
  });
}

export type Case = ReturnType<typeof caseOf> extends fc.Arbitrary<infer T> ? T : never;
