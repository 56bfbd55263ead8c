const SIGNALS = { SIGINT: 130, SIGTERM: 143 } as const;

/** Aborts on Ctrl-C or SIGTERM, with the exit code as its reason. A second Ctrl-C ends the process at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const [name, code] of Object.entries(SIGNALS)) process.once(name, () => controller.abort(code));
  return controller.signal;
}
