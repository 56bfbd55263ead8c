import {
  checkManifests,
  checkSubmission,
  type Forecast,
  forecastOf,
  label,
  lookUp,
  planRun,
  readManifests,
  submitManifests,
  submit as submitRun,
  type Target,
} from "@remuda/client";
import { isAlreadyExists, type Kube } from "@remuda/core/kube";
import type { Manifest } from "@remuda/core/resources";
import { stringify } from "yaml";
import { z } from "zod";
import { inField } from "../failure.ts";
import { namespaceName, type WorkloadRef } from "../views/view.ts";
import type { Action } from "./action.ts";
import { refOf } from "./change.ts";
import { type Form, form, readForm } from "./form.ts";

/** Parsing holds up everybody's pages, and takes the square of a map's size. */
const yamlText = z.string().max(2 ** 17, "may be at most 128 KiB; submit a larger file with remuda run -f");

/** The YAML counts, if there is any. */
const params = z.object({ namespace: z.string(), form: form.default({}), yaml: yamlText.optional() });

/** What the API server has accepted in a dry run. */
interface Checked {
  workloads: Manifest[];
  /** Every object that would be stored. Of a sweep's jobs, only the first. */
  objects: Manifest[];
  jobs: number;
  /** The name that a form was given, or that was made up for it. */
  name?: string;
  send(): Promise<Target>;
}

async function checkYaml(kube: Kube, typed: string, yaml: string): Promise<Checked> {
  const { namespace } = z.object({ namespace: namespaceName }).parse({ namespace: typed });
  const checked = await inField("yaml", () =>
    checkManifests(kube, readManifests("YAML", yaml), { namespace, named: false }),
  );
  const workloads = checked.filter(({ isWorkload }) => isWorkload).map(({ manifest }) => manifest);
  const objects = checked.map(({ manifest }) => manifest);
  return { workloads, objects, jobs: workloads.length, send: () => submitManifests(kube, checked) };
}

async function checkForm(kube: Kube, namespace: string, given: Form): Promise<Checked> {
  const request = await readForm(namespace, given);
  const references = await lookUp(kube, namespace, request.settings);
  const submission = await inField(request.sweep ? "sweep" : "name", () => planRun(request, references));
  await checkSubmission(kube, submission).catch((error: unknown) =>
    error instanceof Error && isAlreadyExists(error.cause)
      ? inField("name", () => Promise.reject(new Error(`${request.name} is taken; choose another name`)))
      : Promise.reject(error),
  );
  const { jobs, runtime } = submission;
  const workloads = jobs.slice(0, 1);
  const objects = [...workloads, ...(runtime ? [runtime] : [])];
  return { workloads, objects, jobs: jobs.length, name: request.name, send: () => submitRun(kube, submission) };
}

function check(kube: Kube, { namespace, form: given, yaml }: z.output<typeof params>): Promise<Checked> {
  return yaml === undefined ? checkForm(kube, namespace, given) : checkYaml(kube, namespace, yaml);
}

export interface DryRun {
  forecasts: (Forecast & { workload: string })[];
  /** What else would be created or changed. */
  others: string[];
  jobs: number;
  name: string | undefined;
  yaml: string;
}

export const dryRun: Action<typeof params, DryRun> = {
  params,
  async run({ kube }, given) {
    const { workloads, objects, jobs, name } = await check(kube, given);
    const nameOf = ({ kind, metadata }: Manifest): string => {
      const isElsewhere = metadata.namespace && metadata.namespace !== given.namespace;
      return label(String(kind), metadata.name) + (isElsewhere ? ` in namespace ${metadata.namespace}` : "");
    };
    const forecasts = workloads.map(async (each) => ({
      workload: nameOf(each),
      ...(await forecastOf(kube, each, objects)),
    }));
    return {
      forecasts: await Promise.all(forecasts),
      others: objects.filter((each) => !workloads.includes(each)).map(nameOf),
      jobs,
      name,
      yaml: objects.map((each) => stringify(each, { version: "1.1", aliasDuplicateObjects: false })).join("---\n"),
    };
  },
};

export const submit: Action<typeof params, WorkloadRef> = {
  params,
  run: async ({ kube }, given) => refOf(await (await check(kube, given)).send()),
};
