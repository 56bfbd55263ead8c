import { createOnly } from "@remuda/core/apply";
import { createFactory, registerGeneratingHandler, watchFeed } from "@remuda/core/controller";
import {
  advance,
  defineKind,
  envelope,
  GpuClaim,
  lifecycle,
  openObject,
  Pod,
  readPodTemplate,
  toCrd,
} from "@remuda/core/resources";
import { Gangs, isPodReady } from "@remuda/core/workload";
import { projectFile, readManifests, type Sandbox } from "@remuda/sandbox";
import { z } from "zod";
import { quiet } from "./quiet.ts";

const group = z.object({
  name: z.string(),
  count: z.int(),
  minCount: z.int().optional(),
  step: z.int().optional(),
  template: openObject,
});
const schema = z.object({
  ...envelope,
  spec: z.object({ groups: z.array(group) }),
  status: z.object({ lifecycle: lifecycle.optional() }).optional(),
});

/** A stand-in workload kind that books through `Gangs` and does nothing else. Its pods are `<name>-<group>-<index>`. */
export type Gang = z.infer<typeof schema>;
export const Gang = defineKind({
  group: "test.remuda.dev",
  version: "v1",
  kind: "Gang",
  plural: "gangs",
  schema,
  crd: {},
});

/** For the sandbox's `crds`. A CRD that comes later is unknown to the garbage collector for half a minute. */
export const crdsWithGang = [...readManifests(projectFile("deploy/crds")), toCrd(Gang)];

/** Runs the controller of `Gang` in this process, for as long as the sandbox lives. */
export async function runGangs({ kube, workspace }: Sandbox) {
  const factory = createFactory({ kube, feed: watchFeed(kube, quiet), log: quiet });
  const [controller, gangs, pods] = [factory.for(Gang), new Gangs(factory), factory.core.pod];
  gangs.wake(controller);
  const onError = (_: Gang, status: Gang["status"], problem: object) => ({
    lifecycle: advance(status?.lifecycle, { phase: "Pending", ...problem }, new Date()),
  });

  registerGeneratingHandler(controller, { set: "gang", kinds: [GpuClaim, Pod], onError }, async (gang, status) => {
    const groups = gang.spec.groups.map((each, i) => {
      const field = `spec.groups[${i}].template`;
      return { ...each, field, template: readPodTemplate(each.template, field) };
    });
    const own = pods.cache.ownedBy(gang);
    const booking = await gangs.book(gang, groups, { started: own.length > 0 });
    await gangs.capGrace(gang, { isStored: true });
    const wanted = groups.flatMap(({ name: group, template }) =>
      Array.from({ length: booking.granted(group) }, (_, index) => {
        const name = `${gang.metadata.name}-${group}-${index}`;
        return createOnly(Pod, { name }, () => {
          const { metadata, spec } = booking.prepare(group, template);
          return { metadata: { ...metadata, name }, spec };
        });
      }),
    );
    const phase = own.length === wanted.length && own.every(isPodReady) ? "Running" : "Pending";
    return {
      children: [...booking.children, ...wanted],
      status: { lifecycle: advance(status?.lifecycle, { phase, ...booking.standing }, new Date()) },
    };
  });

  const running = new AbortController();
  const ended = factory.start(running.signal);
  workspace.defer(() => {
    running.abort();
    return ended;
  });
}
