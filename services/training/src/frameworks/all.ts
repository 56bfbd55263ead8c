export { flux } from "./flux/index.ts";
export { jax } from "./jax.ts";
export { mpi } from "./mpi.ts";
export { torch } from "./torch.ts";
export { xgboost } from "./xgboost.ts";
