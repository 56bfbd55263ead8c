import { describe, expect, test } from "vitest";
import { compare, MODEL } from "../../../../test/bench/bad-nodes/simulation.ts";
import { exporterText } from "../../../../test/support/dcgm-stand-in.ts";
import { activityOf } from "../idle/activity.ts";
import { shown, smoothed } from "../idle/shown.ts";
import { readExporter } from "./exporter.ts";
import { mostSetAside, Suspicion } from "./suspicion.ts";

describe("the exporter's text", () => {
  const read = (more: object) =>
    readExporter(exporterText("n", [{ uuid: "GPU-a", utilization: 7, memoryMiB: 512, ...more }]))[0];

  test("gives each card's figures and pods", () => {
    expect(read({ pod: "team/p" })).toEqual({
      uuid: "GPU-a",
      index: 0,
      utilizationPercent: 7,
      memoryUsedMiB: 512,
      faults: [],
      pods: ["team/p"],
    });
  });

  test("has a fault only for an Xid that means hardware", () => {
    const faulty = [13, 31, 43, 45, 48, 63, 68, 79, 94, 95, 109, 119].filter((xid) => read({ xid })?.faults.length);
    expect(faulty).toEqual([48, 79, 95, 119]);
  });

  test("under MIG has the busiest instance, and the memory of all", () => {
    const line = (metric: string, instance: number, value: number) =>
      `DCGM_FI_${metric}{gpu="1",UUID="u",GPU_I_ID="${instance}"} ${value}`;
    const text = [
      line("PROF_GR_ENGINE_ACTIVE", 1, 0),
      line("PROF_GR_ENGINE_ACTIVE", 2, 0.5),
      line("DEV_FB_USED", 1, 10),
      line("DEV_FB_USED", 2, 20),
    ];
    expect(readExporter(text.join("\r\n"))).toMatchObject([{ index: 1, utilizationPercent: 50, memoryUsedMiB: 30 }]);
  });

  test.for(["NaN", "", "9223372036854775794", "2147483632"])(
    "has no figure, and not zero, where it says %j",
    (value) => {
      const text = `DCGM_FI_DEV_GPU_UTIL{UUID="u",err_msg="a \\"}\\" b"} ${value}\nDCGM_FI_DEV_FB_USED{UUID="u"} 1\n<html>{`;
      expect(readExporter(text)).toMatchObject([{ utilizationPercent: undefined, memoryUsedMiB: 1 }]);
    },
  );
});

describe("a workload", () => {
  const reading = (utilizationPercent: number | undefined, pod?: string) => ({
    uuid: "u",
    index: 0,
    utilizationPercent,
    faults: [],
    pods: pod ? [pod] : [],
  });
  const member = (readings: ReturnType<typeof reading>[] | undefined, phase = "Running") => ({
    member: { id: "m", group: "g", shape: "s", gpus: 1, cards: ["n-gpu-0"] },
    pod: { metadata: { namespace: "a", name: "p" }, status: { phase } } as never,
    readings,
    hasUuids: false,
  });

  test.for([
    ["idle", "its own card does nothing beside a busy one", [member([reading(0, "a/p"), reading(99, "b/q")])]],
    ["idle", "no card of its node does anything", [member([reading(0), reading(1)])]],
    ["unknown", "the busy card of its node may be its own", [member([reading(0), reading(99)])]],
    ["working", "one of its pods works", [member([reading(0)]), member([reading(60)])]],
    ["unknown", "one of its nodes has no readings", [member([reading(0)]), member(undefined)]],
    ["unknown", "its card has no figure", [member([reading(undefined)])]],
    ["unknown", "its image is being pulled", [member([reading(0)], "Pending")]],
  ] as const)("is %s if %s", ([is, , members]) => {
    expect(activityOf(members).is).toBe(is);
  });

  test("that swings between nothing and all is soon written no more", () => {
    let [mean, stored, lastWrite]: [ReturnType<typeof smoothed>, ReturnType<typeof shown>, number] = [
      undefined,
      undefined,
      0,
    ];
    for (let round = 0; round < 1000; round++) {
      mean = smoothed(mean, { utilizationPercent: 100 * (round % 2), memoryUsedMiB: 30_000 + 1000 * (round % 3) });
      const next = shown(stored, mean);
      if (JSON.stringify(next) !== JSON.stringify(stored)) lastWrite = round;
      stored = next;
    }
    expect(lastWrite).toBeLessThan(50);
  });
});

describe("a node", () => {
  function afterFailures(count: number, userOf: (i: number) => string, between = 0) {
    const suspicion = new Suspicion();
    for (let i = 0; i < count; i++) {
      for (let run = 0; run <= between; run++) suspicion.ranOn("n");
      suspicion.started(userOf(i));
      suspicion.failed({ node: "n", nodes: 8, rank: 3, workload: `w${i}`, user: userOf(i), cause: "Program" });
    }
    return suspicion.verdictOn("n");
  }

  test("is set aside once four users' gangs have failed first on it", () => {
    expect([afterFailures(3, String), afterFailures(4, String)?.length]).toEqual([undefined, 4]);
  });

  test("is not for one user's failures, however many, nor for a few among many runs", () => {
    expect([afterFailures(1000, () => "one"), afterFailures(100, String, 20)]).toEqual([undefined, undefined]);
  });

  test("is one of at most 5%, and never the only one", () => {
    expect([1, 2, 39, 1000].map((nodes) => mostSetAside(nodes, 5))).toEqual([0, 1, 1, 50]);
  });

  test("that is bad is found in a simulated cluster, and no good one is blamed", () => {
    const { without, with: quarantined } = compare(1, MODEL);
    expect(quarantined.soundLargeFailurePercent).toBeLessThan(without.soundLargeFailurePercent / 3);
    expect(quarantined.goodSetAsidePerThousand).toBe(0);
  });
});
