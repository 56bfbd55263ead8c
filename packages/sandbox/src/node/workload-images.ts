import { DRIVER_FOLDERS } from "../nvidia/cards.ts";
import type { Fetching } from "../programs/cache.ts";
import { condaEnvironment } from "../programs/conda.ts";
import { PAUSE_IMAGE } from "./config.ts";
import type { Image } from "./images.ts";

/** The names that the examples use. The sandbox makes images under them, and pulls nothing. */
export const IMAGES = {
  ray: "rayproject/ray:2.54.0",
  pytorch: "pytorch/pytorch:2.9.1-cuda12.8-cudnn9-runtime",
  busybox: "busybox:1.36",
};

/** A head takes about 20 CPU seconds to start, and by default exits if one of its parts is not up within 30 s. */
const RAY_START_TIMEOUTS = {
  RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT: "300",
  RAY_DASHBOARD_STARTUP_TIMEOUT_S: "300",
  RAY_agent_register_timeout_ms: "300000",
  RAY_raylet_start_wait_time_s: "300",
};

const SERVE = ["fastapi", "uvicorn", "starlette", "watchfiles", "grpcio"];

/** The environment with Ray, and PyTorch for CPUs. */
export function pythonEnvironment(fetching: Fetching = {}): Promise<string> {
  return condaEnvironment("python", ["python=3.11", "ray-default=2.54.0", "pytorch-cpu=2.9.1", ...SERVE], fetching);
}

/** A download of 4 GB. It is apart from Ray, which needs another version of Abseil. */
export function cudaEnvironment(fetching: Fetching = {}): Promise<string> {
  return condaEnvironment("cuda", ["pytorch=2.10.0=cuda*"], fetching);
}

/** The images that a real node starts with. `pytorch` is the prefix of another environment for that image. */
export async function workloadImages(fetching: Fetching, pytorch?: string): Promise<Image[]> {
  const python = await pythonEnvironment(fetching);
  const withPython = (prefix: string): Pick<Image, "path" | "env"> => ({
    path: [`${prefix}/bin`, DRIVER_FOLDERS.programs],
    env: { LD_LIBRARY_PATH: DRIVER_FOLDERS.libraries, RAY_USAGE_STATS_ENABLED: "0", ...RAY_START_TIMEOUTS },
  });
  return [
    { names: [PAUSE_IMAGE], entrypoint: ["/bin/sh", "-c", "trap exit TERM INT; sleep 2147483647 & wait"] },
    { names: [IMAGES.busybox] },
    { names: [IMAGES.ray], workingDir: "/home/ray", ...withPython(python) },
    { names: [IMAGES.pytorch], workingDir: "/workspace", ...withPython(pytorch ?? python) },
  ];
}
