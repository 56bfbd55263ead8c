import { expect, test } from "vitest";
import { planFor, runtime, trainer, trainJob } from "../../plan/plan.fixture.ts";
import { generateCurveCertificate, toZ85 } from "./curve.ts";

const flux = (policy = {}, node = trainer()) => runtime().policy({ flux: policy }).groups(node);
const filesOf = ({ objects }: ReturnType<typeof planFor>) =>
  (objects.find(({ metadata }) => metadata.name === "job-flux-config") as { data?: Record<string, string> }).data!;

test("a job with only a runtimeRef is one node, and keeps the runtime's command", () => {
  const plan = planFor(trainJob(), flux({}, trainer().container({ command: ["lmp"], args: ["-in", "a b"] })));
  expect(plan.container()).toMatchObject({
    command: ["/bin/bash", "/etc/flux-config/entrypoint.sh", "lmp"],
    args: ["-in", "a b"],
  });
  expect(filesOf(plan)["broker.toml"]).toContain('hosts = "job-node-0-[0]"\ncores = "0"\n\n');
  expect(plan.group().pod.spec.initContainers).toMatchObject([{ image: expect.stringContaining("flux-view-ubuntu") }]);
});

test("the instance has the job's sizes, and follows the group's name and the subdomain", () => {
  const from = flux({ numProcPerNode: 2 }, trainer("ranks")).template({ network: { subdomain: "net" } });
  const files = filesOf(planFor(trainJob().nodes(3).gpus(8).trainer({ numProcPerNode: 4 }), from));
  expect(files["broker.toml"]).toContain('hosts = "job-ranks-0-[0-2]"\ncores = "0-3"\ngpus = "0-7"');
  expect(files["broker.toml"]).toContain('"tcp://%h.net:%p"');
  expect(files["run.sh"]).toContain("--nodes=3 --ntasks=12");
});

test("the job's settings go before the runtime's, and the installer gets no GPU", () => {
  const env = [
    { name: "FLUX_VIEW_IMAGE", value: "runtime/view" },
    { name: "FLUX_NETWORK_DEVICE", value: "ib0" },
  ];
  const node = trainer().container({ env, resources: { limits: { cpu: 2, "nvidia.com/gpu": 1 } } });
  const plan = planFor(trainJob().trainer({ env: [{ name: "FLUX_VIEW_IMAGE", value: "job/view" }] }), flux({}, node));
  const [installer] = plan.group().pod.spec.initContainers!;
  expect([installer?.image, installer?.resources?.limits]).toEqual(["job/view", { cpu: 2 }]);
  expect(filesOf(plan)["broker.toml"]).toContain('"tcp://ib0:%p"');
});

test.for([
  ["spec.trainer.env: FLUX_NETWORK_DEVICE must have", { name: "FLUX_NETWORK_DEVICE", value: 'eth0"\n[exec]' }],
  [
    "spec.trainer.env: FLUX_VIEW_IMAGE must have",
    { name: "FLUX_VIEW_IMAGE", valueFrom: { fieldRef: { fieldPath: "x" } } },
  ],
] as const)("%s", ([message, variable]) => {
  expect(() => planFor(trainJob().trainer({ env: [variable] }), flux())).toThrow(message);
});

test("the installer's name is refused, and a runtime's own /dev/shm is kept", () => {
  const taken = trainer().pod({ initContainers: [{ name: "flux-installer", image: "x" }] });
  expect(() => planFor(trainJob(), flux({}, taken))).toThrow("initContainers: the name flux-installer");
  const own = { name: "shm", mountPath: "/dev/shm" };
  expect(
    planFor(trainJob(), flux({}, trainer().container({ volumeMounts: [own] }))).container().volumeMounts,
  ).toContainEqual(own);
});

test("Z85 gives the example of its specification, and each certificate has a key of its own", () => {
  expect(toZ85(Buffer.from("864FD26FB559F75B", "hex"))).toBe("HelloWorld");
  const [one, other] = [generateCurveCertificate("a"), generateCurveCertificate("a")];
  expect(one).toMatch(/public-key = "\S{40}"\n +secret-key = "\S{40}"/);
  expect(one).not.toBe(other);
});

test("a runtime with no processes is refused by the field's name", () => {
  expect(() => planFor(trainJob(), flux({ numProcPerNode: 0 }))).toThrow("spec.mlPolicy.flux.numProcPerNode: is 0");
});
