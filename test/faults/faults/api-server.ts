import { pause } from "@remuda/core/kube";
import type { Fault } from "../schedule.ts";

export const MIRRORED = [
  "pods",
  "jobs",
  "services",
  "rayclusters",
  "rayjobs",
  "rayservices",
  "trainjobs",
  "jobsets",
  "resourceclaims",
  "aitrainingjobs",
  "gpuclaims",
  "gpudevices",
  "gpuqueues",
];

export const apiServerRestarted: Fault = async (run) => {
  const { plane } = run.rig.sandbox;
  await plane.apiServer.kill();
  const from = Date.now();
  plane.apiServer.start();
  await plane.ready();
  run.rolesUnread = { from, until: Date.now() };
};

/** A 500 may come instead of the write, or (as a lost reply does) after it. */
export const answers =
  (code: 429 | 500): Fault =>
  async (run, dice) => {
    const ms = dice.between(500, 3000);
    const undo = run.hook({ before: () => (dice.between(0, 1) ? code : undefined) });
    await pause(ms);
    undo();
  };

/** Every watch is cut, and then told that its version is too old, so that the watcher lists again. */
export const versionsExpire: Fault = async (run, dice) => {
  const away = pause(dice.between(0, 2000));
  const told = new Set<string>();
  run.hook({
    async before({ isWatch, resource }) {
      if (!isWatch || told.has(resource)) return undefined;
      told.add(resource);
      await away;
      return 410;
    },
  });
  run.rig.api.cutWatches();
  await away;
};

export const watchesFallSilent: Fault = async ({ rig }, dice) =>
  rig.api.silenceWatches(dice.between(0, 1) ? undefined : [dice.pick(MIRRORED)]);
