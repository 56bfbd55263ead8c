// The files with which a job's pods become one Flux instance.

export const FOLDERS = {
  /** These files. */
  config: "/etc/flux-config",
  curve: "/curve",
  /** The Spack view, which is a tree of links to the software, and the broker's own files. */
  flux: "/mnt/flux",
  /** Where those links lead, in the view's image and so in the job's. */
  software: "/opt/software",
  /** Where the installer sees the job's `software`. */
  softwareCopy: "/mnt/software",
};

const VIEW = `${FOLDERS.flux}/view`;
const RUN = `${FOLDERS.flux}/config/run/flux`;
const CERTIFICATE = `${RUN}/curve.cert`;
const EXIT_CODE = `${RUN}/exit-code`;

export interface Instance {
  /** A pod's host name, without its index. */
  hostPrefix: string;
  subdomain: string;
  nodes: number;
  /** Of each node. */
  processes: number;
  gpus: number;
  networkDevice: string;
  queuePolicy: string;
}

const INSTALL = `set -e
mkdir -p ${VIEW}
cp -RPf /opt/view/. ${VIEW}
cp -RPf ${FOLDERS.software}/. ${FOLDERS.softwareCopy}
`;

const ENVIRONMENT = `export PATH="$PATH:${VIEW}/bin"
for packages in ${VIEW}/lib/python3*/site-packages; do export PYTHONPATH="\${PYTHONPATH:+$PYTHONPATH:}$packages"; done
export fluxsocket=local://${RUN}/local
`;

/**
 * Every pod runs a broker, and the first one's runs the program. With no program the instance stays up.
 * Another pod's broker also ends when it loses the first, or meets one that is shutting down, and then tries again.
 */
const ENTRYPOINT = `set -e
cp -f ${FOLDERS.config}/flux-view.sh ${FOLDERS.flux}
. ${FOLDERS.flux}/flux-view.sh
if (($#)); then program=(bash ${FOLDERS.config}/run.sh "$@"); else program=(-Sbroker.rc2_none); fi
trap 'kill $!; wait; exit 143' TERM INT

while true; do
  rm -rf ${RUN}
  mkdir -p ${RUN}
  (umask 077; cat ${FOLDERS.curve}/curve.cert > ${CERTIFICATE})
  flux broker --config-path=${FOLDERS.config}/broker.toml -Srundir=${RUN} -Sstatedir=${RUN} \\
    -Slocal-uri="$fluxsocket" -Stbon.topo=kary:256 -Slog-stderr-mode=local -Slog-stderr-level=3 "\${program[@]}" &
  wait $! && code=0 || code=$?
  if [ -f ${EXIT_CODE} ]; then exit "$(< ${EXIT_CODE})"; fi
  if [[ $HOSTNAME == *-0 ]] || (($# == 0 && code == 0)); then exit $code; fi
  sleep 1
done
`;

/**
 * Every pod ends as the program did, so that after a failure all of them start again, and not the first one alone.
 * Flux would bind processes to the machine's first cores, which every other pod there would choose too.
 */
function runScript({ nodes, processes }: Instance): string {
  return `flux run --nodes=${nodes} --ntasks=${nodes * processes} -o cpu-affinity=off -- "$@"
code=$?
flux exec --noinput sh -c "echo $code > ${EXIT_CODE}"
exit $code
`;
}

/** `noverify`, because a pod sees all of its machine's cores and not its share of them. */
function brokerConfig({ hostPrefix, subdomain, nodes, processes, gpus, networkDevice, queuePolicy }: Instance): string {
  const first = (count: number): string => (count === 1 ? "0" : `0-${count - 1}`);
  const hosts = `${hostPrefix}[${first(nodes)}]`;
  return `[access]
allow-guest-user = true
allow-root-owner = true

[bootstrap]
curve_cert = "${CERTIFICATE}"
default_port = 8050
default_bind = "tcp://${networkDevice}:%p"
default_connect = "tcp://%h.${subdomain}:%p"
hosts = [{ host = "${hosts}" }]

[resource]
noverify = true

[[resource.config]]
hosts = "${hosts}"
cores = "${first(processes)}"
${gpus > 0 ? `gpus = "${first(gpus)}"\n` : ""}
[sched-fluxion-qmanager]
queue-policy = "${queuePolicy}"
`;
}

export function instanceFiles(instance: Instance): Record<string, string> {
  return {
    "init.sh": INSTALL,
    "flux-view.sh": ENVIRONMENT,
    "entrypoint.sh": ENTRYPOINT,
    "run.sh": runScript(instance),
    "broker.toml": brokerConfig(instance),
  };
}
