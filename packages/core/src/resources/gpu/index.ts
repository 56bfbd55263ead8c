export const gpuKinds = {};
