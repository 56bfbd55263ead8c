import type { IncomingMessage, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { controllerOf, isDeleting, type Pod } from "@remuda/core/resources";
import type { Sandbox } from "@remuda/sandbox";
import { z } from "zod";

const submission = z.looseObject({ entrypoint: z.string(), submission_id: z.string() });
const order = z.object({ address: z.string(), session: z.string().optional(), job: submission });
const serveConfig = z.looseObject({ applications: z.array(z.looseObject({ name: z.string().default("") })) });
const withArguments = z.object({
  spec: z.object({ containers: z.array(z.object({ name: z.string(), args: z.array(z.string()).optional() })) }),
});

const SUBMITTER = "ray-job-submitter";

type JobStatus = "RUNNING" | "SUCCEEDED" | "FAILED" | "STOPPED";

export interface StandInJob {
  cluster: string;
  submission: z.infer<typeof submission>;
  info: { status: JobStatus; message: string; start_time: number; end_time?: number };
  /** Hears that the job has ended, or that its head has gone. */
  onEnd?: () => void;
}

/** What one head pod remembers. Its successor starts with nothing. */
interface Head {
  cluster: string;
  session: string;
  jobs: Map<string, StandInJob>;
  applications: string[];
}

/** How Ray behaves in one namespace, and what it has been asked there. */
export class StandInNamespace {
  /** An injected fault of every dashboard. */
  fault: "hang" | "nonsense" | "error" | undefined;
  /** Submitters follow their job to its end, or `hang` after submitting, or stay `idle` and do nothing. */
  submitters: "follow" | "hang" | "idle" = "follow";
  /** The status of a cluster's Serve applications. With undefined, it lists none. */
  applicationStatus: (cluster: string) => string | undefined = () => "RUNNING";
  /** Whether Ray takes a Serve config. */
  takes: (config: z.infer<typeof serveConfig>) => boolean = () => true;
  /** If set, requests without it are turned away. */
  token: string | undefined;
  /** Every job that was started, on any head. One that appears twice ran twice. */
  readonly jobs: StandInJob[] = [];
  /** Every Serve config that was accepted. */
  readonly deployed: { cluster: string; config: z.infer<typeof serveConfig> }[] = [];
  requests = 0;

  /** Ends every job that still runs. */
  finish(status: Exclude<JobStatus, "RUNNING">, message = "") {
    for (const job of this.jobs) end(job, status, message);
  }
}

function end(job: StandInJob, status: JobStatus, message: string) {
  if (job.info.status !== "RUNNING") return;
  job.info = { ...job.info, status, message, end_time: Date.now() };
  job.onEnd?.();
}

/**
 * A stand-in for Ray on simulated nodes: each head's dashboard and Serve proxy, and the submitters of RayJobs.
 * An entrypoint of the form `[sleep <seconds>;] exit <code>` ends so by itself. Any other runs until `finish`.
 */
export class StandInRay {
  private readonly namespaces = new Map<string, StandInNamespace>();
  private readonly heads = new Map<string, Head>();

  constructor(private readonly sandbox: Sandbox) {
    const { simulated } = sandbox;
    simulated.serve(8265, (pod) => (request, response) => {
      this.dashboard(pod, request, response).catch((error: unknown) => response.writeHead(400).end(String(error)));
    });
    simulated.serve(8000, (pod) => (_, response) => {
      response.writeHead(this.headOf(pod).applications.length > 0 ? 200 : 503).end("success");
    });
    simulated.pods.cache.listen((before, after) => {
      if (before && !after) this.forget(before);
      if (after && before?.status?.phase !== "Running" && after.status?.phase === "Running") void this.submitter(after);
    });
  }

  in(namespace = "") {
    const found = this.namespaces.get(namespace) ?? new StandInNamespace();
    this.namespaces.set(namespace, found);
    return found;
  }

  /** Has a head lose all that it knows, as when its container restarts. */
  forget({ metadata }: Pod) {
    const head = this.heads.get(metadata.uid);
    this.heads.delete(metadata.uid);
    for (const job of head?.jobs.values() ?? []) if (job.info.status === "RUNNING") job.onEnd?.();
  }

  /** Starts a job on a head, as a user does in InteractiveMode. */
  submit(pod: Pod, job: z.infer<typeof submission>) {
    const { cluster, jobs } = this.headOf(pod);
    const started: StandInJob = {
      cluster,
      submission: job,
      info: { status: "RUNNING", message: "", start_time: Date.now() },
    };
    jobs.set(job.submission_id, started);
    this.in(pod.metadata.namespace).jobs.push(started);
    const [, seconds = 0, code] = /^(?:sleep ([\d.]+); *)?exit (\d+)$/.exec(job.entrypoint) ?? [];
    const status = code === "0" ? "SUCCEEDED" : "FAILED";
    if (code) setTimeout(() => end(started, status, `exit code ${code}`), Number(seconds) * 1000).unref();
    return started;
  }

  private headOf({ metadata: { uid, labels } }: Pod) {
    const head = this.heads.get(uid) ?? {
      cluster: labels?.["ray.io/cluster"] ?? "",
      session: `session_${uid}_${performance.now()}`,
      jobs: new Map<string, StandInJob>(),
      applications: [],
    };
    this.heads.set(uid, head);
    return head;
  }

  private async dashboard(pod: Pod, request: IncomingMessage, response: ServerResponse) {
    const place = this.in(pod.metadata.namespace);
    place.requests++;
    if (place.fault === "hang") return;
    const [code, body] = await this.answer(pod, place, request);
    response.writeHead(code).end(typeof body === "string" ? body : JSON.stringify(body));
  }

  private async answer(pod: Pod, place: StandInNamespace, request: IncomingMessage): Promise<[number, unknown]> {
    if (place.fault === "nonsense") return [200, { status: "MAYBE", applications: 7, session_name: [] }];
    if (place.fault === "error") return [500, "Traceback (most recent call last)"];
    if (place.token && request.headers["x-ray-authorization"] !== `Bearer ${place.token}`) return [401, "Unauthorized"];

    const head = this.headOf(pod);
    const [path = ""] = (request.url ?? "").split("?");
    switch (`${request.method} ${path}`) {
      case "GET /api/version":
        return [200, { session_name: head.session }];
      case "GET /api/jobs/":
        return [200, [...head.jobs.values()].map(({ info }) => info)];
      case "GET /api/v0/actors":
        return [200, { data: { result: { result: head.applications.map(() => ({ class_name: "ServeReplica" })) } } }];
      case "POST /api/jobs/": {
        const job = submission.parse(await json(request));
        if (head.jobs.has(job.submission_id))
          return [500, `Job with submission_id ${job.submission_id} already exists.`];
        this.submit(pod, job);
        return [200, { job_id: job.submission_id }];
      }
      case "PUT /api/serve/applications/": {
        const config = serveConfig.parse(await json(request));
        if (!place.takes(config)) return [400, "it is not a valid config"];
        head.applications = config.applications.map(({ name }) => name);
        place.deployed.push({ cluster: head.cluster, config });
        return [200, ""];
      }
      case "GET /api/serve/applications/": {
        const status = place.applicationStatus(head.cluster);
        const details = {
          status,
          message: `it is ${status}`,
          deployments: { Main: { status: "HEALTHY", message: "" } },
        };
        return [
          200,
          { applications: Object.fromEntries(status ? head.applications.map((name) => [name, details]) : []) },
        ];
      }
    }
    const [, id = "", stop] = /^\/api\/jobs\/([^/]+)(\/stop)?$/.exec(path) ?? [];
    const job = head.jobs.get(decodeURIComponent(id));
    if (!job) return [404, `Job ${id} does not exist`];
    if (stop) end(job, "STOPPED", "stopped");
    return [200, stop ? { stopped: true } : job.info];
  }

  /** Does what the submitter's program does, in a Job's pod or beside a head. */
  private async submitter(pod: Pod) {
    const { namespace } = pod.metadata;
    const place = this.in(namespace);
    if (place.submitters === "idle" || !pod.spec.containers.some(({ name }) => name === SUBMITTER)) return;
    const { simulated, kube } = this.sandbox;
    const live = withArguments.safeParse(
      await kube
        .client(simulated.pods.kind)
        .get(pod.metadata)
        .catch(() => undefined),
    ).data;
    const argument = live?.spec.containers.find(({ name }) => name === SUBMITTER)?.args?.at(-1);
    if (!argument) return;
    const { address, session, job } = order.parse(JSON.parse(argument));
    const sidecar = controllerOf(pod)?.kind === "RayCluster";
    const exit = (code: number) => {
      const current = simulated.pods.cache.get(pod.metadata);
      // The pod may be deleted at any moment, which is no fault of the stand-in's.
      if (current && !isDeleting(current))
        simulated.exit(pod.metadata, { code, container: SUBMITTER }).catch(() => undefined);
    };

    const cluster = new URL(address).hostname.replace(/-head-svc\..*/, "");
    const matchLabels = { "ray.io/cluster": cluster, "ray.io/node-type": "head" };
    const target = sidecar
      ? pod
      : simulated.pods.cache.list({ namespace, matchLabels }).find((each) => !isDeleting(each));
    if (!target) return exit(1);
    const head = this.headOf(target);
    const known = head.jobs.get(job.submission_id);
    if (!known && session !== undefined && session !== head.session) return exit(1);
    const running = known ?? this.submit(target, job);
    if (place.submitters === "hang") return;
    running.onEnd = () => exit(sidecar && running.info.status === "FAILED" ? 1 : 0);
    if (running.info.status !== "RUNNING") running.onEnd();
  }
}
