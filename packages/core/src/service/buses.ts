import { accessSync, constants } from "node:fs";
import { Bus, type BusOptions } from "../events/index.ts";
import { keepRunning, type Log, scoped } from "../kube/index.ts";
import { messageOf } from "../resources/index.ts";
import { BadSettings, type CommonSettings } from "./settings.ts";

export interface Buses {
  state: Bus;
  events: Bus;
}

const FILES = ["NATS_CREDS_FILE", "NATS_EVENTS_CREDS_FILE", "NATS_CA_FILE", "NATS_CERT_FILE", "NATS_KEY_FILE"] as const;

/** Waits for NATS, and gives undefined if the signal aborts first. */
export async function connectBuses(
  settings: CommonSettings,
  options: Pick<BusOptions, "name" | "onMalformed"> & { log: Log },
  signal: AbortSignal,
): Promise<Buses | undefined> {
  for (const name of FILES) {
    try {
      if (settings[name]) accessSync(settings[name], constants.R_OK);
    } catch (error) {
      throw new BadSettings(`${name}: ${messageOf(error)}`);
    }
  }
  const tls = { caFile: settings.NATS_CA_FILE, certFile: settings.NATS_CERT_FILE, keyFile: settings.NATS_KEY_FILE };

  async function connectAs(user?: string, password?: string, credsFile?: string): Promise<Bus | undefined> {
    let bus: Bus | undefined;
    await scoped(signal, (waiting, done) =>
      keepRunning("connecting to NATS", options.log, waiting, async () => {
        bus = await Bus.connect({ url: settings.NATS_URL, user, password, credsFile, ...tls, ...options });
        done();
      }),
    );
    return bus;
  }

  const state = await connectAs(settings.NATS_USER, settings.NATS_PASSWORD, settings.NATS_CREDS_FILE);
  const { NATS_EVENTS_USER: user, NATS_EVENTS_PASSWORD: password, NATS_EVENTS_CREDS_FILE: credsFile } = settings;
  const events = (user ?? credsFile) ? await connectAs(user, password, credsFile) : state;
  return state && events && { state, events };
}
