import type { NodeFilter } from "./filter.ts";

export const cardApi: NodeFilter = {
  passes: (node, { requestedAs }) => {
    if (requestedAs === "TimeSlices") return node.timeSliced === true;
    return requestedAs === undefined || requestedAs === (node.requestedAs ?? "DevicePlugin");
  },
  rejection: (podSet) =>
    `no node offers its GPUs as ${podSet} asks for them: as nvidia.com/gpu, as Volcano's vGPUs or through DRA`,
};
