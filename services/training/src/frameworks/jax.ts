import { envOf, type Framework, PORT, RANK, rendezvous } from "./framework.ts";

export const jax: Framework = {
  selects: ({ spec }) => spec?.mlPolicy?.jax !== undefined,
  render({ trainer, nodes, addressOf }) {
    if (!trainer) return { patches: [] };
    const env = envOf({
      JAX_NUM_PROCESSES: nodes,
      JAX_PROCESS_ID: RANK,
      JAX_COORDINATOR_ADDRESS: `${addressOf(trainer)}:${PORT}`,
    });
    return { patches: [rendezvous(trainer, env)] };
  },
};
