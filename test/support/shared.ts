import { existsSync } from "node:fs";
import { projectFile } from "@remuda/sandbox";
import { describeUnless, warnIfSkipped } from "./prerequisites.ts";

/** Upstream's manifests, CRDs and traces lie beside the checkout, if anywhere. Tests that need them skip without. */
export const sharedFile = (...path: string[]) => projectFile("../shared", ...path);
export const hasShared = existsSync(sharedFile("conformance"));

const missing = !hasShared && `it needs upstream's files in ${sharedFile()}`;

export const describeWithShared = (name: string, body: () => void) => describeUnless(missing, name, body);

/** For one test among others that need nothing: `test.skipIf(lacksShared(name))`. */
export const lacksShared = (name: string) => warnIfSkipped(missing, name);
