import { IMAGES, type Sandbox } from "@remuda/sandbox";

export interface StandInCard {
  uuid: string;
  utilization: number;
  memoryMiB: number;
  xid?: number;
  rowRemapFailure?: boolean;
  /** As `namespace/name`. */
  pod?: string;
}

/** What dcgm-exporter serves with its default counters, less those that Remuda does not read. */
export function exporterText(node: string, cards: readonly StandInCard[]) {
  const series = (
    name: string,
    type: string,
    help: string,
    read: (card: StandInCard) => number,
    more?: (card: StandInCard) => string,
  ) => [
    `# HELP ${name} ${help}`,
    `# TYPE ${name} ${type}`,
    ...cards.map((card, i) => {
      const [namespace, pod] = card.pod?.split("/") ?? [];
      const own = `gpu="${i}",UUID="${card.uuid}",pci_bus_id="00000000:0${i}:00.0",device="nvidia${i}",modelName="NVIDIA A10",Hostname="${node}",DCGM_FI_DRIVER_VERSION="570.86.15"`;
      const user = pod ? `,container="main",namespace="${namespace}",pod="${pod}"` : "";
      return `${name}{${own}${user}${more?.(card) ?? ""}} ${read(card)}`;
    }),
  ];
  const error = ({ xid = 0 }: StandInCard) => `,err_code="${xid}",err_msg="${xid ? "Unknown Error" : "No Error"}"`;
  return `${[
    ...series("DCGM_FI_DEV_GPU_UTIL", "gauge", "GPU utilization (in %).", (card) => card.utilization),
    ...series(
      "DCGM_FI_DEV_XID_ERRORS",
      "gauge",
      "Value of the last XID error encountered.",
      (card) => card.xid ?? 0,
      error,
    ),
    ...series("DCGM_FI_DEV_FB_USED", "gauge", "Framebuffer memory used (in MiB).", (card) => card.memoryMiB),
    ...series("DCGM_FI_DEV_ROW_REMAP_FAILURE", "gauge", "Whether remapping of rows has failed", (card) =>
      Number(card.rowRemapFailure ?? 0),
    ),
  ].join("\n")}\n`;
}

/** A stand-in for dcgm-exporter on simulated nodes. There are no cards: it serves the figures that a test sets. */
export class StandInExporters {
  private readonly cards = new Map<string, () => readonly StandInCard[] | undefined>();
  private readonly counts = new Map<string, number>();

  constructor(private readonly sandbox: Sandbox) {
    sandbox.simulated.serve(9400, ({ spec: { nodeName = "" } }) => (_, response) => {
      this.counts.set(nodeName, this.scrapes(nodeName) + 1);
      const cards = this.cards.get(nodeName)?.();
      response.writeHead(cards ? 200 : 500).end(cards && exporterText(nodeName, cards));
    });
  }

  /** While `cards` gives undefined, the exporter fails. */
  async add(node: string, cards: () => readonly StandInCard[] | undefined, namespace = "kube-system") {
    this.cards.set(node, cards);
    const metadata = { name: `exporter-${node}`, labels: { app: "nvidia-dcgm-exporter" } };
    const spec = {
      nodeName: node,
      containers: [{ name: "exporter", image: IMAGES.busybox, ports: [{ containerPort: 9400 }] }],
    };
    await this.sandbox.apply({ apiVersion: "v1", kind: "Pod", metadata, spec }, namespace);
  }

  scrapes(node: string) {
    return this.counts.get(node) ?? 0;
  }
}
