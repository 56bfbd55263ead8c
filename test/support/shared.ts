import { existsSync } from "node:fs";
import { projectFile } from "@remuda/sandbox";

/** Upstream's manifests, CRDs and traces lie beside the checkout, if anywhere. Tests that need them skip without. */
export const sharedFile = (...path: string[]) => projectFile("../shared", ...path);
export const hasShared = existsSync(sharedFile("conformance"));
