import { expect, test } from "vitest";
import { TIMEOUT_MS, World } from "../world.fixture.ts";
import { STEADY_MS, withWaitReason } from "./wait-reason.ts";

const twoNodes = () => new World().queue("q").node("a", 1).node("b", 1);
const later = (w: World) => Object.assign(w, { now: w.now + TIMEOUT_MS + 1000 });

test("a gang that has started causes no more changes", () => {
  const w = twoNodes().run("g", { count: 2 }).settle("g");
  const before = w.status("g");
  expect(before?.started).toEqual(["w"]);
  expect(later(w).sync("g")).toEqual({ status: before, podsToDelete: [], deadline: Infinity });
});

test("a group whose pods come in a later stage has no deadline until they do", () => {
  const w = twoNodes()
    .run("g", [{}, { name: "launcher" }])
    .obey("g");
  w.pods.pop();
  w.sync("g");
  expect(later(w.deliver("g")).sync("g").status?.lifecycle?.phase).toBe("Admitted");
});

test("a gang that never gets a pod gives its cards back, and blames no node", () => {
  const w = twoNodes().run("g", { count: 2 });
  expect(w.sync("g").deadline).toBe(w.now + TIMEOUT_MS);
  expect(later(w).sync("g").status).toMatchObject({
    eviction: { reason: "StartFailed", retryAt: expect.any(String) },
    avoid: undefined,
  });
  expect(w.sync("g").status?.members).toBeUndefined();
});

test("a gang whose pods were made while the service was down is not rolled back", () => {
  const w = later(twoNodes().run("g", { count: 2 }).obey("g"));
  expect(w.settle("g").status("g")?.started).toEqual(["w"]);
});

test("a stage that follows a long one has the whole timeout to make its pods", () => {
  const w = later(twoNodes().run("g", { name: "first" }).settle("g"));
  w.pods = [];
  w.submit("g", { name: "second" }).cycle();
  w.sync("g");
  expect(w.sync("g")).toMatchObject({ status: { lifecycle: { phase: "Admitted" } }, deadline: w.now + TIMEOUT_MS });
});

test.for([
  ["below its minimum is queued again", 4, "BelowMinimum"],
  ["at its minimum keeps its cards", 2, undefined],
] as const)("a gang that loses every pod %s", ([, count, reason]) => {
  const w = twoNodes().run("g", { count: 2, step: 1 }).settle("g");
  w.submit("g", { count, step: 1 }).cycle();
  expect(later(w).sync("g").status?.eviction).toBeUndefined();
  w.pods = [];
  expect(w.sync("g").status?.eviction?.reason).toBe(reason);
});

test("a gang of which only some pods are made is rolled back", () => {
  const w = twoNodes().run("g", { count: 2 }).obey("g");
  w.pods.pop();
  w.sync("g");
  expect(later(w.deliver("g")).sync("g").status?.eviction?.message).toBe(
    "the gang was rolled back: some pods of w were not made within 120 s",
  );
});

test("a pod that the kubelet turns away rolls its gang back at once, with a wait before the next try", () => {
  const w = twoNodes()
    .run("g", { count: 2 })
    .settle("g", (node) => node === "a");
  w.pods.find(({ status }) => !status)!.status = {
    phase: "Failed",
    reason: "OutOfcpu",
    message: "no CPU",
    startTime: "",
  };
  expect(w.sync("g").status).toMatchObject({
    avoid: ["b"],
    eviction: { reason: "StartFailed", message: expect.stringContaining("no CPU") },
  });
  expect(w.settle("g").cycle().admitted).toEqual([]);
  expect(later(w).cycle().admitted).toEqual(["g"]);
});

test("a pod that joins a running gang and gets stuck is replaced alone, elsewhere", () => {
  const w = new World().queue("q").node("a", 1).run("g", { step: 1 }).settle("g").node("b", 1);
  w.submit("g", { count: 2, step: 1 }).cycle();
  const [first] = w.settle("g", () => false).pods;
  later(w.node("c", 1)).sync("g");
  w.settle("g").cycle();
  expect([w.nodesOf("g"), w.settle("g").pods[0]]).toEqual([["a", "c"], first]);
});

test("a gang that restarts off its node before it was seen to start keeps its admission", () => {
  const w = new World().queue("q").node("a", 2).run("g", { count: 2 }).obey("g");
  w.sync("g");
  w.pods = [];
  w.node("b", 2).loseNode("a");
  w.obey("g").sync("g");
  expect(w.sync("g").status?.eviction).toBeUndefined();
  w.cycle();
  expect([w.nodesOf("g"), w.settle("g").status("g")?.started]).toEqual([["b", "b"], ["w"]]);
});

test("a terminating pod keeps its member from its replacement", () => {
  const w = twoNodes().run("g").settle("g");
  const old = w.pods.pop()!;
  w.obey("g").pods.push({ ...old, metadata: { ...old.metadata, deletionTimestamp: "now" } });
  expect(w.sync("g").status?.members?.[0]?.pod?.uid).toBe(old.metadata.uid);
  w.pods.pop();
  expect(w.sync("g").status?.members?.[0]?.pod?.uid).toBe(w.pods[0]?.metadata.uid);
});

test("a pod that asks for more cards than were booked is given no member", () => {
  const w = twoNodes().run("g").obey("g");
  w.pods[0]!.spec.containers[0]!.resources = { limits: { "nvidia.com/gpu": "8" } };
  expect(w.sync("g").status?.members?.[0]?.pod).toBeUndefined();
});

test("a rank that has finished on a node since lost does not endanger the rest", () => {
  const w = twoNodes().run("g", { count: 2 }).settle("g");
  w.loseNode("a");
  w.sync("g");
  expect(later(w).sync("g").status?.lifecycle?.phase).toBe("Admitted");
});

test.for([
  ["a rigid gang is queued again", {}, "Evicting", undefined],
  ["an elastic gang shrinks", { minCount: 1 }, "Admitted", { w: 1 }],
  ["a gang with a step keeps waiting", { step: 1 }, "Admitted", { w: 2 }],
] as const)("when a lost pod cannot be replaced, %s", ([, options, phase, granted]) => {
  const w = twoNodes()
    .run("g", { count: 2, ...options })
    .settle("g");
  w.loseNode("a");
  expect(w.settle("g").status("g")?.granted).toEqual({ w: 2 });
  later(w).sync("g");
  expect([w.phase("g"), w.status("g")?.granted]).toEqual([phase, granted]);
});

test("an edited template keeps running pods, and a replacement is booked in the new shape", () => {
  const w = new World().queue("q").node("a", 4).run("g", { count: 2, step: 1 }).settle("g");
  w.submit("g", { count: 2, step: 1, gpus: 2 }).settle("g").pods.pop();
  w.settle("g").cycle();
  expect(
    w
      .settle("g")
      .status("g")
      ?.members?.map(({ gpus, pod }) => [gpus, Boolean(pod)]),
  ).toEqual([
    [1, true],
    [2, true],
  ]);
});

test("each change of the amount held is counted, and holding nothing is a release", () => {
  const w = twoNodes();
  const resize = (count: number) => {
    w.submit("g", [
      { name: "head", gpus: 0 },
      { count, step: 1 },
    ]).cycle();
    const { gpus, counts } = w.settle("g").status("g")!.lifecycle!;
    return [gpus, counts];
  };
  expect([0, 2, 1, 0].map(resize)).toEqual([
    [undefined, undefined],
    [2, { admitted: 1 }],
    [1, { admitted: 2 }],
    [undefined, { admitted: 2, released: 1 }],
  ]);
});

test("an evicted claim rejoins the queue only once its owner has noticed", () => {
  const w = twoNodes().run("g", { count: 2 }).settle("g");
  w.submit("urgent", {}, "p1").cycle();
  expect(w.sync("g").status?.members).toHaveLength(2);
  w.pods = [];
  expect(w.sync("g").status).toMatchObject({ lifecycle: { phase: "Released" }, members: undefined });
  expect(w.obey("g").sync("g").status?.lifecycle?.phase).toBe("Queued");
});

test("one passing reason replaces another only after it has held for a while", () => {
  const waitReason = (reason: string) => ({ reason, message: reason, queue: "q", gpus: 1, since: 0 });
  const { status } = withWaitReason(undefined, waitReason("NoRoom"), new Date(0));
  expect(withWaitReason(status, waitReason("QuotaInUse"), new Date(1))).toEqual({ status, askAt: STEADY_MS });
  expect(withWaitReason(status, waitReason("QuotaInUse"), new Date(STEADY_MS)).status?.lifecycle?.reason).toBe(
    "QuotaInUse",
  );
  expect(withWaitReason(status, waitReason("NeverFits"), new Date(1)).status?.lifecycle?.reason).toBe("NeverFits");
});

test("the first worker that an autoscaler adds never rolls back the head", () => {
  const groups = (count: number) => [
    { name: "head", gpus: 0 },
    { count, step: 1 },
  ];
  const w = twoNodes().run("g", groups(0)).settle("g");
  w.submit("g", groups(1)).cycle();
  const { status, podsToDelete } = later(w.settle("g", () => false)).sync("g");
  expect([status?.lifecycle?.phase, podsToDelete?.length]).toEqual(["Admitted", 1]);
});

test("each phase is dated from its own beginning, since events take their time from it", () => {
  const w = twoNodes().run("g", { count: 2 }).settle("g");
  const since = () => Date.parse(w.status("g")!.lifecycle!.since);
  later(w).submit("urgent", {}, "p1").cycle();
  expect(since()).toBe(w.now);
  later(w).settle("g");
  expect([w.phase("g"), since()]).toEqual(["Queued", w.now]);
});

test("a replacement's time to start runs from when its gate is lifted", () => {
  const w = twoNodes().run("g", { count: 2 }).settle("g");
  w.pods.pop();
  w.obey("g").sync("g");
  expect(later(w).sync("g").status).toMatchObject({ lifecycle: { phase: "Admitted" }, avoid: undefined });
  expect(w.deliver("g", () => false).sync("g").deadline).toBe(w.now + TIMEOUT_MS);
  expect(later(w).sync("g").status?.eviction?.reason).toBe("StartFailed");
});

test("pods that have been accepted wait for one that the service has yet to assign or ungate", () => {
  const w = twoNodes().run("g", { count: 2 }).obey("g");
  w.pods.pop();
  w.sync("g");
  later(w.deliver("g").obey("g")).sync("g");
  later(w).sync("g");
  w.deliver("g", () => false).sync("g");
  expect(w.deliver("g").sync("g").status).toMatchObject({ lifecycle: { phase: "Admitted" }, started: ["w"] });
});

test.for<[string, (w: World) => unknown]>([
  ["its node is gone", (w) => w.loseNode(w.nodesOf("g")![0]!)],
  ["it has another gate", (w) => w.pods[0]!.spec.schedulingGates!.push({ name: "other" })],
])("a gated pod still runs out of time if %s, and only its node is blamed", ([, hinder]) => {
  const w = twoNodes().run("g", { count: 2 }).obey("g");
  w.sync("g");
  hinder(w);
  expect(later(w).sync("g").status).toMatchObject({ eviction: { reason: "StartFailed" }, avoid: [w.nodesOf("g")![0]] });
});

test("pods that admission made larger than any dry run showed are booked again, with no rollback", () => {
  const w = new World().queue("q").node("a", 2, { cpu: 4 }).node("b", 2, { cpu: 4 }).run("g", { count: 2 }).obey("g");
  expect(w.nodesOf("g")).toEqual(["a", "a"]);
  w.pods = w.pods.map((pod) => ({ ...pod, spec: { ...pod.spec, overhead: { cpu: "2" } } }));
  const made = w.pods.map(({ metadata }) => metadata.uid);
  w.sync("g");
  w.submit("rival", { gpus: 2, cpu: 2 }, "polite").sync("g");
  w.converge();
  expect(w.podsOf("g").map(({ metadata, spec }) => [metadata.uid, spec.nodeName])).toEqual([
    [made[0], "a"],
    [made[1], "b"],
  ]);
  expect(w.status("g")).toMatchObject({ started: ["w"] });
  expect(w.status("g")?.eviction).toBeUndefined();
});

test("a gated pod of an earlier template is deleted, although a running pod of that template has a member", () => {
  const w = twoNodes().run("g", { count: 2, step: 1 }).settle("g");
  w.loseNode("b");
  w.obey("g").submit("g", { count: 2, step: 1, cpu: 2 });
  const replacement = w.podsOf("g").at(-1);
  expect(w.sync("g").podsToDelete).toEqual([replacement]);
});

test("a gang that cannot fit as a webhook left its pods is tried again, in case that has been mended", () => {
  const w = twoNodes().run("g").obey("g");
  w.pods[0]!.spec.containers.push({ name: "injected", resources: { requests: { cpu: "100" } } });
  w.sync("g");
  later(w).sync("g");
  w.settle("g");
  const claim = w.claims.get("g")!;
  const reason = w.cycle().reason("g");
  expect(reason).toBe("NeverFits");
  w.claims.set("g", { ...claim, status: { ...claim.status, lifecycle: { ...claim.status!.lifecycle!, reason } } });
  w.now = w.sync("g").deadline!;
  expect(w.sync("g").status).toMatchObject({ observed: undefined, failedStarts: 1 });
  expect(w.cycle().admitted).toEqual(["g"]);
});
