import { DeviceClass, ResourceClaim, ResourceSlice } from "@remuda/core/resources";
import { addAccelerators } from "@remuda/core/workload";
import { describe, expect, test } from "vitest";
import { draCard } from "../devices/recorded/recorded.fixture.ts";
import { World } from "../world.fixture.ts";
import { queueUsage } from "./snapshot.ts";

const usedBy = (w: World, queue = "q") => queueUsage(w.snapshot()).tree.quotas.get(queue)?.used;

describe("accelerators that are booked by count", () => {
  addAccelerators(["example.com/npu"]);

  test.for(["amd.com/gpu", "google.com/tpu", "aws.amazon.com/neuron", "habana.ai/gaudi", "example.com/npu"])(
    "%s is queued, charged and taken back",
    (resource) => {
      const w = new World().queue("q", { limit: 6 }).queue("owner", { guaranteed: 4 });
      w.node("nvidia", 8).node("other", 0, { allocatable: { [resource]: "8" } });
      w.run("first", { count: 3, gpus: { [resource]: 2 } }).settle("first");
      expect([w.nodesOf("first"), usedBy(w)]).toEqual([["other", "other", "other"], 6]);
      expect(
        w
          .submit("second", { gpus: { [resource]: 1 } })
          .cycle()
          .reason("second"),
      ).toBe("QuotaInUse");
      expect(w.submit("owner/rightful", { gpus: { [resource]: 4 } }).cycle().evicted).toEqual(["first"]);
    },
  );

  test("a pod that was never booked is charged too, and shows on its node's cards", () => {
    const w = new World().queue("q").node("amd", 0, { allocatable: { "amd.com/gpu": "4" } });
    w.foreignPod("amd", { gpus: { "amd.com/gpu": 3 } }, "q");
    expect(usedBy(w)).toBe(3);
    expect(
      w
        .submit("g", { gpus: { "amd.com/gpu": 2 } })
        .cycle()
        .message("g"),
    ).toContain("2 amd.com/gpu free");
  });

  test("no NVIDIA pod is given another vendor's card", () => {
    const w = new World().queue("q").node("amd", 0, { allocatable: { "amd.com/gpu": "4" } });
    expect(w.submit("g").cycle().reason("g")).toBe("NeverFits");
  });

  test.for([
    ["A100", "nvidia.com/mig-1g.5gb", 7, 0.142],
    ["A100", "nvidia.com/mig-3g.20gb", 2, 0.428],
    ["A30", "nvidia.com/mig-1g.6gb", 4, 0.25],
  ] as const)("on an %s, all %s of a card fit in a limit of 1", ([model, profile, count, each]) => {
    const w = new World()
      .queue("q", { limit: 1 })
      .node("n", 0, { model, allocatable: { [profile]: String(2 * count) } });
    w.run("g", { count, gpus: { [profile]: 1 } });
    expect(w.status("g")?.members?.map(({ gpus }) => gpus)).toEqual(Array(count).fill(each));
    expect(
      w
        .submit("more", { gpus: { [profile]: 1 } })
        .cycle()
        .reason("more"),
    ).toBe("QuotaInUse");
  });

  test.for(["nvidia.com/gpu", "nvidia.com/gpu.shared"])(
    "time slices as %s start as a gang, each a part of a card",
    (name) => {
      const w = new World().queue("q", { limit: 1.5 });
      w.node("n", 0, { labels: { "nvidia.com/gpu.replicas": "4" }, allocatable: { [name]: "4" } });
      w.run("g", { count: 3, gpus: { [name]: 1 } });
      expect([w.nodesOf("g"), usedBy(w)]).toEqual([["n", "n", "n"], 0.75]);
      expect(
        w
          .submit("pair", { count: 2, gpus: { [name]: 1 } })
          .cycle()
          .reason("pair"),
      ).toBe("NoRoom");
      expect([w.settle("g").cycle().reason("pair"), usedBy(w)]).toEqual(["NoRoom", 0.75]);
    },
  );

  test("a pod that could have a whole card waits for one, and takes no slice", () => {
    const w = new World()
      .queue("q")
      .node("whole", 1)
      .node("sliced", 4, { labels: { "nvidia.com/gpu.replicas": "4" } });
    expect(w.run("first").nodesOf("first")).toEqual(["whole"]);
    expect(w.submit("second").cycle().reason("second")).toBe("NoRoom");
  });
});

describe("Volcano's vGPUs", () => {
  const volcano = () =>
    new World()
      .queue("q")
      .node("hami", 1, { hami: true })
      .node("v", 0, {
        annotations: { "volcano.sh/node-vgpu-register": "GPU-1,10,16000,NVIDIA-A10,true,hami-core:" },
        allocatable: { "volcano.sh/vgpu-number": "10", "volcano.sh/vgpu-memory": "16000" },
      });
  const share = { gpus: { "volcano.sh/vgpu-number": 1, "volcano.sh/vgpu-memory": 6000 } };

  test("share a card until its memory is used", () => {
    const w = volcano().run("g", { count: 2, ...share });
    expect(w.status("g")?.members).toMatchObject(Array(2).fill({ node: "v", cards: ["gpu-1"], gpus: 0.375 }));
    expect(w.submit("third", share).cycle().reason("third")).toBe("NoRoom");
  });

  test("are not given to a pod that asks for nvidia.com/gpu", () => {
    expect(volcano().run("first").submit("second").cycle().reason("second")).toBe("NoRoom");
  });
});

describe("DRA", () => {
  const metadata = (name: string) => ({
    name,
    uid: name,
    resourceVersion: "1",
    creationTimestamp: "2030-01-01T00:00:00Z",
  });
  const envelope = (name: string) => ({ apiVersion: "resource.k8s.io/v1", kind: "", metadata: metadata(name) });
  const cel = (expression: string) => [{ cel: { expression } }];
  const CLASSES: Record<string, string> = {
    "gpu.nvidia.com": "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'",
    ours: "device.driver == 'gpu.nvidia.com'",
    nic: "device.driver == 'net.example.com'",
  };
  const CLAIMS = { gpus: 0, spec: { resourceClaims: [{ name: "g", resourceClaimTemplateName: "t" }] } };

  /** Two A10s on one node and two H100s on another, and a template `t` with this request. */
  function world(request: object, devices: object = {}) {
    const w = new World().queue("q");
    for (const [node, product, memory, version] of [
      ["a", "NVIDIA A10", "24Gi", "8.6.0"],
      ["h", "NVIDIA H100", "80Gi", "9.0.0"],
    ] as const) {
      const cards = [0, 1].map((i) =>
        draCard(i, `${node}${i}`, product, memory, { cudaComputeCapability: { version } }),
      );
      const pool = { name: node, generation: 1, resourceSliceCount: 1 };
      const spec = { driver: "gpu.nvidia.com", nodeName: node, pool, devices: cards };
      w.node(node, 0).slices.push(ResourceSlice.schema.parse({ ...envelope(node), spec }));
    }
    const spec = {
      devices: { requests: [{ name: "gpu", exactly: { deviceClassName: "gpu.nvidia.com", ...request } }], ...devices },
    };
    w.dra = {
      template: ({ name }) => (name === "t" ? spec : undefined),
      claim: () => spec,
      deviceClass: (name) => DeviceClass.schema.parse({ ...envelope(name), spec: { selectors: cel(CLASSES[name]!) } }),
    };
    return w;
  }

  test.for([
    [`device.attributes["gpu.nvidia.com"].productName == "NVIDIA A10"`, "a"],
    ["device.attributes['gpu.nvidia.com'].productName.lowerAscii().matches('^.*h100.*$')", "h"],
    ["device.capacity['gpu.nvidia.com'].memory.compareTo(quantity('40Gi')) >= 0", "h"],
    ["device.attributes['gpu.nvidia.com'].cudaComputeCapability.isLessThan(semver('9.0.0'))", "a"],
    ["device.attributes['gpu.nvidia.com'].uuid in ['h0', 'h1']", "h"],
  ] as const)("%s selects the cards of node %s", ([expression, node]) => {
    const w = world({ selectors: cel(expression) }).run("g", { count: 2, ...CLAIMS });
    expect([w.nodesOf("g"), usedBy(w)]).toEqual([[node, node], 2]);
    expect(w.submit("more", CLAIMS).cycle().reason("more")).toBe("NoRoom");
  });

  test("an administrator's own class for the driver's cards is booked like the driver's", () => {
    expect(world({ deviceClassName: "ours", count: 2 }).run("g", CLAIMS).status("g")?.members?.[0]?.cards).toHaveLength(
      2,
    );
  });

  test.for([
    [{ selectors: cel("url('https://a').getHost() == 'a'") }, {}, "cannot evaluate its device selector", 1],
    [
      { selectors: cel("'aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!'.matches('^(a+)+$')") },
      {},
      "cannot evaluate",
      1,
    ],
    [{ count: 2 }, { constraints: [{}] }, "has constraints", 2],
    [{ allocationMode: "All" }, {}, "allocationMode All", 2],
    [{ deviceClassName: "nic" }, {}, "devices of class nic", 0],
  ] as const)("%j with %j is admitted on quota alone, and says that it %s", ([request, devices, why, gpus]) => {
    const w = world(request, devices).run("g", CLAIMS);
    expect([w.nodesOf("g"), usedBy(w)]).toEqual([[undefined], gpus]);
    expect(w.status("g")?.lifecycle).toMatchObject({
      reason: "LeftToScheduler",
      message: expect.stringContaining(why),
    });
  });

  test("a claim that a gang's pods share is charged once", () => {
    const shared = { gpus: 0, count: 4, spec: { resourceClaims: [{ name: "g", resourceClaimName: "c" }] } };
    expect(usedBy(world({}).run("g", shared))).toBe(1);
  });

  test("a template that does not exist is waited for", () => {
    const spec = { resourceClaims: [{ name: "g", resourceClaimTemplateName: "absent" }] };
    expect(world({}).submit("g", { gpus: 0, spec }).cycle().message("g")).toBe(
      "ResourceClaimTemplate absent does not exist",
    );
  });

  function allocate(w: World, gang: string, devices: string[]) {
    const [{ metadata: pod, spec }] = w.podsOf(gang) as [World["pods"][number]];
    const results = devices.map((device) => ({ driver: "gpu.nvidia.com", pool: spec.nodeName, device }));
    const status = { allocation: { devices: { results } }, reservedFor: [{ resource: "pods", name: pod.name }] };
    const owned = { ...metadata(gang), namespace: "q", ownerReferences: [{ apiVersion: "v1", kind: "Pod", ...pod }] };
    w.resourceClaims.push(ResourceClaim.schema.parse({ ...envelope(gang), metadata: owned, status }));
  }
  const onlyA10 = { selectors: cel("device.attributes['gpu.nvidia.com'].productName.contains('A10')") };

  test("a pod that is given another card than was booked holds that one alone", () => {
    const w = world(onlyA10).run("g", CLAIMS).settle("g");
    expect(w.status("g")?.members?.[0]?.cards).toEqual(["a0"]);
    allocate(w, "g", ["gpu-1"]);
    expect(w.nodeInfos()[0]?.cards.map(({ users }) => users)).toEqual([0, 1]);
    expect(usedBy(w.run("next", CLAIMS))).toBe(2);
  });

  test("a pod that is given more cards than were booked is charged for them", () => {
    const w = world(onlyA10).run("g", CLAIMS).settle("g");
    allocate(w, "g", ["gpu-0", "gpu-1"]);
    expect(usedBy(w)).toBe(2);
  });
});
