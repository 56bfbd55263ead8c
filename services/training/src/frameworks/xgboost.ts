import { gpusOf } from "./devices.ts";
import { envOf, type Framework, PORT, RANK, rendezvous } from "./framework.ts";

export const xgboost: Framework = {
  selects: ({ spec }) => spec?.mlPolicy?.xgboost !== undefined,
  reserved: ["DMLC_TRACKER_URI", "DMLC_TRACKER_PORT", "DMLC_TASK_ID", "DMLC_NUM_WORKER"],
  render(setup) {
    const { trainer, nodes, addressOf } = setup;
    if (!trainer) return { patches: [] };
    const env = envOf({
      DMLC_TRACKER_URI: addressOf(trainer),
      DMLC_TRACKER_PORT: PORT,
      DMLC_TASK_ID: RANK,
      DMLC_NUM_WORKER: nodes * Math.max(1, gpusOf(setup, trainer)),
    });
    return { patches: [rendezvous(trainer, env)] };
  },
};
