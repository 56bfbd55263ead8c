import { existsSync } from "node:fs";
import { onPath, run } from "../programs/shell.ts";

/** One of this machine's NVIDIA cards, and all that a container needs to use it. */
export interface Card {
  uuid: string;
  model: string;
  memoryMiB: number;
  /** Its own device node, and those that all cards share. */
  devices: string[];
  /** The driver's files: where each is on this machine, by its path in a container. */
  files: Record<string, string>;
}

/** Where CUDA images look for the driver's libraries and programs. */
export const DRIVER_FOLDERS = { libraries: "/usr/local/nvidia/lib64", programs: "/usr/local/nvidia/bin" };

const SHARED_DEVICES = ["/dev/nvidiactl", "/dev/nvidia-uvm"];
const CUDA = "libcuda.so.1";
/** The libraries that run CUDA, query cards and compile PTX. They must be the ones of the running driver. */
const DRIVER_LIBRARY = /^lib(cuda|nvidia-(ml|ptxjitcompiler|nvvm\d*|gpucomp))\.so\./;

/** This machine's cards: none where NVIDIA's driver is not installed. It throws if they cannot be given to a container. */
export async function findCards(): Promise<Card[]> {
  const smi = onPath("nvidia-smi");
  if (!smi) return [];
  const files = { ...driverLibraries(await run([onPath("ldconfig") ?? "ldconfig", "-p"])) };
  files[`${DRIVER_FOLDERS.programs}/nvidia-smi`] = smi;
  const cards = cardsIn(await run([smi, "--query"])).map((card) => ({ ...card, files }));
  const missing = cards.flatMap(({ devices }) => devices).find((device) => !existsSync(device));
  if (missing) throw new Error(`there is no ${missing}, which nvidia-modprobe -u -c 0 makes`);
  return cards;
}

/** The cards in the output of `nvidia-smi --query`, but those that MIG has split. */
export function cardsIn(report: string): Omit<Card, "files">[] {
  const sections = report.split(/^GPU [\dA-F:.]+$/im).slice(1);
  const whole = sections.filter((section) => !/^\s*MIG Mode\s+Current\s*: Enabled/m.test(section));
  return whole.map((section) => {
    const field = (name: string, value: string): string => {
      const found = new RegExp(`^\\s*${name.replaceAll(" ", "\\s+")}\\s*: (${value})`, "m").exec(section)?.[1];
      if (found === undefined) throw new Error(`nvidia-smi --query gives a card no ${name}`);
      return found;
    };
    return {
      uuid: field("GPU UUID", "GPU-\\S+"),
      model: field("Product Name", ".*\\S"),
      memoryMiB: Number(field("FB Memory Usage Total", "\\d+")),
      // A card's minor number need not be its index.
      devices: [`/dev/nvidia${field("Minor Number", "\\d+")}`, ...SHARED_DEVICES],
    };
  });
}

/** The driver's 64-bit libraries in the output of `ldconfig -p`. Of two with one name, the loader takes the first. */
export function driverLibraries(listing: string): Card["files"] {
  const files: Card["files"] = {};
  for (const [, name = "", path = ""] of listing.matchAll(/^\s*(\S+) \(libc6,(?:x86-64|AArch64).*\) => (.+)$/gm))
    if (DRIVER_LIBRARY.test(name)) files[`${DRIVER_FOLDERS.libraries}/${name}`] ??= path;
  if (!files[`${DRIVER_FOLDERS.libraries}/${CUDA}`]) throw new Error(`ldconfig -p does not list ${CUDA}`);
  return files;
}
