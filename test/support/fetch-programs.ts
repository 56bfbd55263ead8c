import { findProgram } from "../../packages/sandbox/src/programs/programs.ts";

/** Fills the cache before any test's clock runs. */
export default async function fetchPrograms() {
  const progress = (step: string) => console.log(step);
  await Promise.all([findProgram("kube-apiserver", { progress }), findProgram("nats-server", { progress })]);
}
